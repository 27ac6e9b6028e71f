#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "passes/quantize/weights.h"
#include "toolkit/rewrite/applier.h"
#include "toolkit/rewrite/patch.h"

// What the methods share in rewriting a use. Each use gets a patch of its own: the applier stores
// equal constants once, and the clean-up after the pass merges equal nodes.
namespace onnxmill::internal {

// Rewrites the uses in one model.
class Lowering {
 public:
  explicit Lowering(Model& model) : model_(model), applier_(shapes_) {}

  int64_t opset() const { return model_.opset(); }
  ShapeAnalysis& shapes() { return shapes_; }
  absl::Status Commit(Patch patch, Node& root);

  // Computes input * weight, plus a bias of [N] if one is given, in the weight's type.
  using Multiply = absl::FunctionRef<Ref(Patch&, Ref input, Ref bias)>;
  // Replaces a kProduct use by `multiply` and what else the node does. With `takes_bias`, an Add of
  // a bias that follows is absorbed.
  absl::Status ReplaceProduct(const Weight& weight, const WeightUse& use, bool takes_bias,
                              Multiply multiply);
  // Gives the node of any use but a lookup `operand` as its weight: [K, N] for a product.
  absl::Status ReplaceOperand(const WeightUse& use, Ref operand, Patch patch);

 private:
  Model& model_;
  ShapeAnalysis shapes_;
  PatchApplier applier_;
};

Ref AddTransposeIf(bool condition, Patch& patch, Ref matrix);

}  // namespace onnxmill::internal
