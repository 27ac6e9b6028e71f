#include "passes/simplify/layouts.h"

#include <algorithm>

#include "passes/simplify/operators.h"
#include "passes/simplify/sizes.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/axes.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

// Whether all of its inputs line up with its result, and not just the first.
bool JoinsInputs(const Node& node) {
  return HasTrait(node, trait::kBroadcasts) || node.IsAnyOf({"Concat", "PRelu"});
}

// A Transpose between the node and its pair would keep a runtime from computing it in integers.
bool TouchesQdq(const Node& node) {
  const auto quantizes = [](const Use& use) { return use.node->Is("QuantizeLinear"); };
  return std::ranges::any_of(node.inputs(),
                             [](auto* it) { return Producer(it, "DequantizeLinear"); }) ||
         std::ranges::any_of(node.outputs(),
                             [&](auto* it) { return std::ranges::any_of(it->uses(), quantizes); });
}

Dims AxesOf(const std::vector<SlicedAxis>& slices) {
  Dims axes;
  for (const SlicedAxis& slice : slices) axes.push_back(slice.axis);
  return axes;
}

}  // namespace

Relayout::Relayout(Dims permutation, MatchContext& context)
    : permutation_(std::move(permutation)),
      inverse_(InversePermutation(permutation_)),
      context_(context) {}

bool Relayout::Suits(const Node& node) const {
  return node.is_standard() && !node.is_exit() && context_.opset >= since::kBroadcasting &&
         SuitsAxes(node) && SuitsOperands(node) && !TouchesQdq(node);
}

bool Relayout::IsSingleNumber(const Value* value) const {
  const Facts& facts = context_.facts(value);
  return facts.shape && facts.rank() <= rank() && Product(*facts.shape) == 1;
}

bool Relayout::IsTensor(const Node& node, int input) const {
  const Value* value = node.input(input);
  return value && (input == 0 || JoinsInputs(node)) && !value->constant() &&
         context_.facts(value).rank() != 0 && !(JoinsInputs(node) && IsSingleNumber(value));
}

bool Relayout::SuitsOperands(const Node& node) const {
  bool has_tensor = false;
  for (int i = 0; i < (JoinsInputs(node) ? node.input_count() : 1); ++i) {
    const Value* value = node.input(i);
    const Tensor* constant = ConstantOf(value);
    if (IsTensor(node, i)) {
      has_tensor = true;
      if (context_.facts(value).rank() != rank()) return false;
    } else if (constant && !IsSingleNumber(value) &&
               (!MayChangeConstant(*value) || constant->rank() > rank() ||
                BitWidth(constant->type()) < 8)) {
      return false;
    }
  }
  return has_tensor;
}

// Norms and rotary embeddings are recognized by what they do to the last axis, so that stays.
bool Relayout::SuitsAxes(const Node& node) const {
  const Dims last = {rank() - 1};
  if (HasTrait(node, trait::kUnary | trait::kBroadcasts) || node.IsAnyOf({"Clip", "PRelu"}))
    return true;
  if (node.IsAnyOf({"Concat", "Split"})) {
    const auto axis = NormalizeAxis(node.Int("axis", 0), rank());
    return axis && (node.Is("Concat") || axis != last[0]);
  }
  if (node.Is("Pad")) {
    const auto pads = PadsOf(node, context_.shapes);
    return pads && ToDims(*pads) && node.String("mode", "constant") == "constant";
  }
  if (node.Is("Slice")) {
    const auto slices = SlicedAxes(node, context_.shapes);
    return slices && AxesOf(*slices) != last;
  }
  const auto axes =
      HasTrait(node, trait::kReduces) ? ReducedAxes(node, context_.shapes) : std::nullopt;
  if (!axes || axes->empty()) return false;
  if (TransposesResults(node)) return axes != last;
  Dims kept = permutation_;
  std::erase_if(kept, [&](int64_t axis) { return std::ranges::binary_search(*axes, axis); });
  return std::ranges::is_sorted(kept);
}

bool Relayout::TransposesResults(const Node& node) {
  return !HasTrait(node, trait::kReduces) || node.Int("keepdims", 1) != 0;
}

Dims Relayout::Moved(Dims axes) const {
  for (int64_t& axis : axes) axis = inverse_[axis];
  return axes;
}

std::vector<Ref> Relayout::Rebuild(const Node& node, std::vector<Ref> inputs, Patch& patch) const {
  Operation operation = node.operation();
  for (int i = 0; i < node.input_count() && JoinsInputs(node); ++i) {
    const Tensor* constant = ConstantOf(node.input(i));
    if (!constant || IsSingleNumber(node.input(i))) continue;
    Dims padded(rank() - constant->rank(), 1);
    padded.insert(padded.end(), constant->dims().begin(), constant->dims().end());
    inputs[i] =
        patch.Constant(Transposed(constant->Reshaped(padded), permutation_), node.input(i)->name());
  }
  if (HasTrait(node, trait::kReduces)) {
    Dims axes = Moved(*ReducedAxes(node, context_.shapes));
    std::ranges::sort(axes);
    operation.RemoveAttribute("axes");
    return {AddWithAxes(patch, context_.opset, std::move(operation), inputs[0], axes)};
  }
  if (node.IsAnyOf({"Concat", "Split"}))
    operation.SetAttribute({"axis", inverse_[*NormalizeAxis(node.Int("axis", 0), rank())]});
  if (node.Is("Pad")) {
    const Dims old = *ToDims(*PadsOf(node, context_.shapes));
    Dims pads;
    for (const int side : {0, rank()}) {
      for (const int64_t axis : permutation_) pads.push_back(old[side + axis]);
    }
    inputs.resize(std::min<size_t>(inputs.size(), 3));
    if (node.input(1)) inputs[1] = patch.Ints(pads);
    if (!node.input(1)) operation.SetAttribute({"pads", std::move(pads)});
  }
  if (node.Is("Slice")) {
    const Dims axes = Moved(AxesOf(*SlicedAxes(node, context_.shapes)));
    if (node.input(1)) {
      inputs.resize(std::max<size_t>(inputs.size(), 4));
      inputs[3] = patch.Constant(
          MakeIntTensor(context_.facts(node.input(1)).type, {std::ssize(axes)}, axes), "axes");
    } else {
      operation.SetAttribute({"axes", axes});
    }
  }
  return patch.AddWithOutputs(std::move(operation), std::move(inputs),
                              std::vector(node.output_count(), true));
}

}  // namespace onnxmill::internal
