#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "toolkit/rewrite/pattern.h"

namespace onnxmill::internal {

// Changes the layout of a whole region of nodes where that leaves fewer Transposes. Exports from
// TensorFlow keep channels last, and so wrap each Conv in two:
//
//   Conv -> Transpose -> Relu -+-> Transpose -> Conv -> Transpose -> Add -> Pad -> Transpose ->
//   Conv
//                              +--------------------------------------^
//
// Relu, Add and Pad are one region. With channels first inside it, all four Transposes go. A
// Transpose is added at a region's border only if more, and at least as many elements, are saved.
class TransposeCanceller {
 public:
  Rewrite Match(const Node& transpose, MatchContext& context);

 private:
  // By node and permutation. Looking at each region once keeps the time linear.
  absl::flat_hash_set<std::pair<int64_t, Dims>> tried_;
};

}  // namespace onnxmill::internal
