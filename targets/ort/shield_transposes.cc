// ONNX Runtime crashes as it loads a Transpose that moves the first axis, then a Cast, then a
// MatMul whose operands are not known to have one rank. On the CPU it adds that Cast itself, to any
// float16 MatMul. A Concat of one tensor hides the Transpose, and is the one plain node that it
// leaves there.

#include <algorithm>

#include "targets/ort/shields.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/walk.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::ort {
namespace {

// To one of the last two places, with the other axes in order.
bool MovesFirstAxis(const Node* transpose) {
  const Dims* order = transpose ? transpose->Ints("perm") : nullptr;
  if (!order || order->size() < 3) return false;
  Dims others = *order;
  std::erase(others, 0);
  return std::ranges::is_sorted(others) && (order->back() == 0 || order->end()[-2] == 0);
}

absl::StatusOr<int64_t> ShieldTransposes(Model& model, PassContext& context) {
  int64_t changes = 0;
  for (Node* node : AllNodes(model.graph())) {
    if (!node->Is("MatMul")) continue;
    for (int index = 0; index < node->input_count(); ++index) {
      Value* operand = node->input(index);
      const Node* cast = Producer(operand, "Cast");
      if (!MovesFirstAxis(Producer(cast ? cast->input(0) : operand, "Transpose")) ||
          (!cast && context.shapes.Of(operand).type != DataType::kFloat16))
        continue;
      node->SetInput(index, GraphBuilder(node->graph(), node)
                                .AddNamed(operand->name(), {"Concat", {{"axis", 0}}}, {operand}));
      ++changes;
    }
  }
  return changes;
}

}  // namespace

Pass ShieldTransposesPass() {
  return {"shield-transposes",
          "Hide a Transpose before a Cast and a MatMul, at which ONNX Runtime would crash",
          ShieldTransposes};
}

}  // namespace onnxmill::internal::ort
