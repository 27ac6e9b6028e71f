#include "passes/quantize/whole_numbers.h"

#include <algorithm>
#include <cmath>

#include "toolkit/ops/operators.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {

absl::flat_hash_set<const Value*> FindWholeNumbers(const Graph& graph, ShapeAnalysis& shapes) {
  absl::flat_hash_set<const Value*> found;
  const auto is_whole = [&](const Value* it) {
    const DataType type = shapes.Of(it).type;
    if (!it || IsInteger(type) || type == DataType::kBool || found.contains(it)) return true;
    const std::optional<double> number = it->constant() ? ToScalar(*it->constant()) : std::nullopt;
    return number && *number == std::round(*number);
  };
  for (const Node* node : graph.nodes()) {
    const bool keeps_them =
        HasTrait(*node, trait::kRearranges) ||
        node->IsAnyOf({"Abs", "Add", "Cast", "Clip", "Concat", "CumSum", "Max", "Min", "Mul", "Neg",
                       "ReduceMax", "ReduceMin", "ReduceSum", "Sub", "Sum", "Where"});
    const bool makes_them = node->IsAnyOf({"Ceil", "Floor", "Round", "Sign"});
    if (!makes_them && !(keeps_them && std::ranges::all_of(node->inputs(), is_whole))) continue;
    for (const Value* output : node->outputs()) found.insert(output);
  }
  return found;
}

}  // namespace onnxmill::internal
