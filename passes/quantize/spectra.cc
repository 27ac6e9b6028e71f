#include "passes/quantize/spectra.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

using ValueSet = absl::flat_hash_set<const Value*>;

bool TakesMagnitude(const Node& node) {
  return node.IsAnyOf({"Abs", "ReduceL2", "ReduceSumSquare"}) ||
         (node.Is("Pow") && ScalarOf(node.input(1)).value_or(0) > 1) ||
         (node.Is("Mul") && node.input(0) == node.input(1));
}

// The inputs whose quiet elements stay quiet in the node's result.
std::span<Value* const> CarriedInputs(const Node& node) {
  const std::span<Value* const> inputs = node.inputs();
  if (node.IsAnyOf({"Add", "Concat", "Max", "Min", "Mul", "Sub", "Sum", "Where"})) return inputs;
  const bool carries_first =
      TakesMagnitude(node) || IsReshaping(node) ||
      node.IsAnyOf({"Cast", "Clip", "Div", "Expand", "Gather", "Identity", "Pad", "ReduceMean",
                    "ReduceSum", "Relu", "Slice", "Split", "Sqrt", "Transpose"}) ||
      (node.Is("Pow") && ScalarOf(node.input(1)).value_or(0) > 0);
  return inputs.first(carries_first ? 1 : 0);
}

bool HasAny(const ValueSet& set, std::span<Value* const> values) {
  return std::ranges::any_of(values, [&](const Value* it) { return set.contains(it); });
}

// The values that may be a spectrum of powers or of magnitudes.
ValueSet FindSpectra(const Model& model, const std::vector<Node*>& nodes) {
  ValueSet spectra(model.graph().inputs().begin(), model.graph().inputs().end());
  for (const Node* node : nodes) {
    // A norm gives no spectrum, though it divides what may be one.
    if (node->Is("Div") && !ConstantOf(node->input(1))) continue;
    if (!TakesMagnitude(*node) && !HasAny(spectra, CarriedInputs(*node))) continue;
    for (const Value* output : node->outputs()) spectra.insert(output);
  }
  return spectra;
}

absl::flat_hash_set<const Node*> FindSpectralProducts(const Model& model) {
  const std::vector<Node*> nodes = AllNodes(model.graph());
  const ValueSet spectra = FindSpectra(model, nodes);
  ValueSet logged;   // These reach a Log.
  ValueSet squared;  // These reach it as magnitudes.
  absl::flat_hash_set<const Node*> products;
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->IsAnyOf({"Log", "Log1p"})) logged.insert(node->input(0));
    const std::vector<Value*> outputs = node->outputs();
    if (!HasAny(logged, outputs)) continue;
    if (!HasTrait(*node, trait::kProduct)) {
      const auto inputs = CarriedInputs(*node);
      logged.insert(inputs.begin(), inputs.end());
      if (TakesMagnitude(*node) || HasAny(squared, outputs))
        squared.insert(inputs.begin(), inputs.end());
    } else if (HasAny(squared, outputs)) {
      products.insert(node);
    } else if (HasAny(spectra, node->inputs())) {
      products.insert(node);
      logged.insert(node->inputs().begin(), node->inputs().end());
    }
  }
  return products;
}

}  // namespace

void RefuseSpectralWeights(const Model& model, std::vector<Weight>& weights) {
  const absl::flat_hash_set<const Node*> products = FindSpectralProducts(model);
  const auto is_spectral = [&](const WeightUse& use) { return products.contains(use.node); };
  for (Weight& weight : weights) {
    if (weight.refusal.empty() && std::ranges::any_of(weight.uses, is_spectral))
      weight.refusal = "it computes a spectrum for a logarithm, which needs the quiet bins too";
  }
}

}  // namespace onnxmill::internal
