#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "toolkit/rewrite/patch.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// Commits patches, at a cost in proportion to what they touch. It alone takes care of names, opset
// imports, outside uses and dead nodes. It may leave the graph out of order.
class PatchApplier {
 public:
  explicit PatchApplier(ShapeAnalysis& shapes) : shapes_(shapes) {}

  // Puts new nodes before `root`, and tells `revisit` of the nodes whose surroundings changed.
  // Returns false, changing nothing, if the patch is not worth applying.
  bool Apply(Patch patch, Node& root, absl::FunctionRef<void(Node*)> revisit);
  // False if a value would be out of scope or nothing would be gained.
  static bool IsWorthApplying(const Patch& patch, const Node& root);

 private:
  Value* Resolve(Ref ref) const { return ref.planned_ < 0 ? ref.value_ : planned_[ref.planned_]; }
  Value* MakeConstant(Patch::Step& step, const Node& root);
  Node* MakeNode(Patch::Step& step, Node& root);
  void Replace(Value* old, Value* replacement, bool is_new);

  ShapeAnalysis& shapes_;
  std::vector<Value*> planned_;
  ConstantPool constants_;
};

}  // namespace onnxmill::internal
