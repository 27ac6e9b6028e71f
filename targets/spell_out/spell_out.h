#pragma once

#include <functional>

#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

struct SpellOutOptions {
  // Whether the target lacks this fused node.
  std::function<bool(const Node&)> lacks;
  // How attention serves several heads of queries from one of keys. It may stack those queries,
  // which copies nothing. Or it repeats the keys, which is the form that runtimes fuse.
  bool stacks_queries = false;
};

// Rewrites fused operators in plain standard ones: all of ONNX Runtime's own that onnxmill makes,
// and the standard Attention and RotaryEmbedding. Quantized weights keep their codes. A node with a
// feature that we have no spelling for stays, and the target then reports it.
Pass SpellOutPass(SpellOutOptions options);

// Whether only ONNX Runtime has the node's operator.
bool IsRuntimeOperator(const Node& node);

}  // namespace onnxmill::internal
