#include "check/verification/step_formats.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {
namespace {

// Each is two to three times the worst that trained transformers show on made-up inputs.
constexpr Allowance kOf8BitWeights = {0.15, 0.12};
constexpr Allowance kOf4BitWeights = {0.5, 0.15};
constexpr Allowance kOfOneScaleForAnActivation = {0.25, 0.12};
// Made-up inputs may exceed a calibrated range, and are clipped then.
constexpr Allowance kOfACalibratedRange = {0.25, 0.25};

constexpr int64_t kFewestElementsForStretch = 128;

Allowance AllowanceOf(const Node& node, ShapeAnalysis& shapes) {
  if (HasTrait(node, trait::kBlockWeight))
    return node.Int("bits", 4) < 8 ? kOf4BitWeights : kOf8BitWeights;
  Allowance allowance;
  if (HasTrait(node, trait::kQuantizesInput))
    allowance =
        node.op_type() == "QuantizeLinear" ? kOfACalibratedRange : kOfOneScaleForAnActivation;
  for (const Value* input : node.inputs()) {
    const DataType type = shapes.Of(input).type;
    if (type == DataType::kBool || BitWidth(type) <= 0 || BitWidth(type) > 8) continue;
    // An 8-bit float is about as coarse as a 4-bit code.
    allowance.Absorb(BitWidth(type) == 8 && IsInteger(type) ? kOf8BitWeights : kOf4BitWeights);
  }
  for (const auto& subgraph : node.subgraphs()) {
    for (const Node* inner : subgraph->nodes()) allowance.Absorb(AllowanceOf(*inner, shapes));
  }
  return allowance;
}

}  // namespace

void Allowance::Absorb(const Allowance& other) {
  error = std::max(error, other.error);
  stretch = std::max(stretch, other.stretch);
}

std::vector<Allowance> QuantizationAllowances(const Model& model,
                                              const std::vector<std::string>& cuts) {
  absl::flat_hash_map<std::string_view, size_t> places;
  for (size_t i = 0; i < cuts.size(); ++i) places.emplace(cuts[i], i);
  std::vector<Allowance> at_cuts(cuts.size());
  std::vector<Allowance> carried(model.value_id_limit());
  ShapeAnalysis shapes;
  for (const Node* node : model.graph().nodes()) {
    Allowance allowance = AllowanceOf(*node, shapes);
    for (const Value* operand : Dependencies(*node)) allowance.Absorb(carried[operand->id()]);
    for (const Value* output : node->outputs()) {
      const auto cut = places.find(output->name());
      (cut == places.end() ? carried[output->id()] : at_cuts[cut->second]) = allowance;
    }
  }
  return at_cuts;
}

std::string ObjectToStretch(const Difference& difference, const Allowance& allowance) {
  const double across = 1 - difference.cosine * difference.cosine;
  const double along = std::sqrt(std::max(difference.relative * difference.relative - across, 0.0));
  if (along <= allowance.stretch || difference.compared < kFewestElementsForStretch) return "";
  return absl::StrFormat("its size is off by %.3g, above %g", along, allowance.stretch);
}

}  // namespace onnxmill::internal
