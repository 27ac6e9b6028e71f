#include "io/plan/operands.h"

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal::io {
namespace {

// One bit for each input that is read, in any opset.
unsigned InputsReadByInference(const Node& node) {
  static const auto* const by_operator =
      new absl::flat_hash_map<std::string_view, unsigned>{{"AffineGrid", 0b10},
                                                          {"BlackmanWindow", 0b1},
                                                          {"CenterCropPad", 0b10},
                                                          {"Col2Im", 0b110},
                                                          {"ConstantOfShape", 0b1},
                                                          {"DFT", 0b110},
                                                          {"Expand", 0b10},
                                                          {"HammingWindow", 0b1},
                                                          {"HannWindow", 0b1},
                                                          {"MelWeightMatrix", 0b11},
                                                          {"OneHot", 0b10},
                                                          {"Pad", 0b1010},
                                                          {"Range", 0b111},
                                                          {"Reshape", 0b10},
                                                          {"Resize", 0b1110},
                                                          {"STFT", 0b1010},
                                                          {"Slice", 0b11110},
                                                          {"Split", 0b10},
                                                          {"SplitToSequence", 0b10},
                                                          {"Squeeze", 0b10},
                                                          {"Tile", 0b10},
                                                          {"TopK", 0b10},
                                                          {"Unsqueeze", 0b10},
                                                          {"Upsample", 0b10}};
  if (!node.is_standard()) return 0;
  if (node.op_type().starts_with("Reduce")) return 0b10;
  const auto found = by_operator->find(node.op_type());
  return found == by_operator->end() ? 0 : found->second;
}

}  // namespace

std::vector<bool> FindInferenceOperands(const Model& model, const FunctionIndex& functions) {
  // What a value turns out to be once calls are inlined and copies removed, as a runtime does.
  absl::flat_hash_map<const Value*, std::vector<const Value*>> origins;
  std::vector<const Value*> pending;
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : graph->nodes()) {
      const unsigned inputs = InputsReadByInference(*node);
      for (int i = 0; inputs >> i != 0; ++i) {
        if ((inputs >> i & 1) != 0) pending.push_back(node->input(i));
      }
      if (node->IsAnyOf({"Identity", "Cast"})) origins[node->output()].push_back(node->input(0));
      const Function* callee = functions.Callee(*node);
      if (!callee) continue;
      const Graph& body = *callee->body;
      for (int i = 0; i < node->input_count() && i < std::ssize(body.inputs()); ++i) {
        origins[body.inputs()[i]].push_back(node->input(i));
      }
      for (int i = 0; i < node->output_count(); ++i) {
        origins[node->output(i)].push_back(body.exit().input(i));
      }
    }
  }
  std::vector<bool> is_read(model.value_id_limit());
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!value || is_read[value->id()]) continue;
    is_read[value->id()] = true;
    if (const auto found = origins.find(value); found != origins.end()) {
      pending.insert(pending.end(), found->second.begin(), found->second.end());
    }
  }
  return is_read;
}

}  // namespace onnxmill::internal::io
