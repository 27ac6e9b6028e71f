#include "passes/quantize/recurrent.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "passes/quantize/int8_weight.h"
#include "passes/quantize/storage.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {

bool IsOfInt8Recurrences(const Weight& weight, const QuantizeSupport& support) {
  const auto suits = [&](const WeightUse& use) {
    const Node& node = *use.node;
    return use.kind == WeightUse::Kind::kLayer && HasTrait(node, trait::kRecurrent) &&
           (node.input(1) == weight.initializer || node.input(2) == weight.initializer) &&
           support.HasInt8Recurrence(node, weight.tensor.type());
  };
  return weight.tensor.rank() == 3 && std::ranges::all_of(weight.uses, suits);
}

absl::Status StudyRecurrent(Weight& weight, Int8Range range, Resources& resources) {
  const Dims& dims = weight.tensor.dims();
  Weight rows = weight;
  rows.tensor = weight.tensor.Reshaped({dims[0] * dims[1], dims[2]});
  rows.channel_axis = 0;
  MILL_RETURN_IF_ERROR(FindChannelScales({&rows}, range, resources));
  rows.tensor = weight.tensor;
  weight = std::move(rows);
  return absl::OkStatus();
}

absl::Status LowerRecurrent(const std::vector<Weight*>& weights, const QuantizeSupport& support,
                            Model& model) {
  absl::flat_hash_map<const Value*, const Weight*> by_value;
  for (const Weight* weight : weights) by_value[weight->initializer] = weight;
  struct Layer {
    Node* node;
    const Weight* of_input;
    const Weight* of_state;
  };
  std::vector<Layer> layers;
  std::vector<const Weight*> stored;
  for (const Weight* weight : weights) {
    bool is_read_in_float = false;
    for (const WeightUse& use : weight->uses) {
      const Layer layer{use.node, by_value[use.node->input(1)], by_value[use.node->input(2)]};
      if (!layer.of_input || !layer.of_state || layer.of_input == layer.of_state) {
        is_read_in_float = true;
      } else if (layer.of_input == weight) {
        layers.push_back(layer);
      }
    }
    if (is_read_in_float) stored.push_back(weight);
  }
  Lowering lowering(model);
  for (const auto& [node, of_input, of_state] : layers)
    MILL_RETURN_IF_ERROR(support.LowerInt8Recurrence(*node, *of_input, *of_state, lowering));
  for (const Weight* weight : stored) LowerToStorage(*weight);
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
