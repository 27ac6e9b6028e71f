#include <tuple>

#include "passes/precision/retype.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal::precision {
namespace {

void Replace(Node& cast, Value* replacement) {
  ReplaceValue(cast.output(), replacement);
  cast.graph().EraseNode(&cast);
}

bool ReadPastWidening(Node& cast, ShapeAnalysis& shapes) {
  Value* wide = cast.input(0);
  const Node* widening = wide->producer();
  if (!widening || CastTarget(*widening) != DataType::kFloat ||
      !IsHalf(shapes.Of(widening->input(0)).type) || CastTarget(cast) == DataType::kString) {
    return false;
  }
  cast.SetInput(0, widening->input(0));
  EraseIfUnused(wide);
  return true;
}

}  // namespace

int64_t TidyCasts(Model& model, ShapeAnalysis& shapes) {
  shapes.Clear();
  int64_t changes = 0;
  absl::flat_hash_map<std::tuple<const Graph*, const Value*, DataType>, Value*> earlier;
  for (Node* node : AllNodes(model.graph())) {
    const DataType target = node->erased() ? DataType::kUndefined : CastTarget(*node);
    if (target == DataType::kUndefined) continue;
    changes += ReadPastWidening(*node, shapes);
    if (!IsFloat(target)) continue;
    Value*& first = earlier[{&node->graph(), node->input(0), target}];
    if (shapes.Of(node->input(0)).type == target) {
      Replace(*node, node->input(0));
      ++changes;
    } else if (first && !first->erased()) {
      Replace(*node, first);
      ++changes;
    } else {
      first = node->output();
    }
  }
  return changes;
}

}  // namespace onnxmill::internal::precision
