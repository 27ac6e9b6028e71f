#include "check/samples/coverage.h"

#include <algorithm>

#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

// Two elements exercise an axis. Where a sample is added anyway, it aims at a first, a middle and a
// last one.
constexpr int64_t kEnoughElements = 3;

std::optional<int64_t> SizeOf(const Value* value, int64_t axis, ShapeAnalysis& shapes) {
  const Facts& facts = shapes.Of(value);
  if (facts.rank() <= 0 || axis >= facts.rank() || axis < -facts.rank()) return std::nullopt;
  return facts.dim(axis).constant();
}

bool WorksAcrossSpace(const Node& node) {
  return HasTrait(node, trait::kConvolves) || node.Ints("kernel_shape") ||
         node.IsAnyOf({"GlobalAveragePool", "GlobalMaxPool", "InstanceNormalization"});
}

}  // namespace

Coverage::Coverage(const Model& model, const DimsByInput& sizes) : model_(model) {
  ShapeAnalysis shapes;
  AssumeInputSizes(model, sizes, shapes);
  for (const Node* node : AllNodes(model.graph())) AddAxesOf(*node, shapes);
  ForgetLongAxes(shapes);
  // No sample can lengthen an axis that the model fixes.
  shapes.Clear();
  std::erase_if(unexercised_, [&](const WorkingAxis& it) {
    return SizeOf(it.operand, it.axis, shapes).has_value();
  });
}

void Coverage::AddAxesOf(const Node& node, ShapeAnalysis& shapes) {
  const auto add = [&](int input, int64_t axis) {
    unexercised_.push_back({&node, node.input(input), axis});
  };
  if (node.IsAnyOf({"Softmax", "LogSoftmax", "Hardmax"})) {
    add(0, SoftmaxAxis(node));
  } else if (node.Is("Attention")) {
    add(1, -2);
  } else if (HasTrait(node, trait::kAttention)) {
    add(0, 1);
  } else if (HasTrait(node, trait::kRecurrent)) {
    add(0, node.Int("layout", 0));
  } else if (node.Is("Scan") && node.input_count() > 0) {
    const std::vector<int64_t>* axes = node.Ints("scan_input_axes");
    add(node.input_count() - 1, axes && !axes->empty() ? axes->back() : 0);
  } else if (node.Is("CumSum")) {
    const std::optional<Dims> axis = shapes.IntsOf(node.input(1));
    if (axis && axis->size() == 1) add(0, axis->front());
  } else if (WorksAcrossSpace(node)) {
    for (int axis = 2; axis < shapes.Of(node.input(0)).rank(); ++axis) add(0, axis);
  }
}

// An axis whose size can't be told gets the benefit of the doubt.
void Coverage::ForgetLongAxes(ShapeAnalysis& shapes) {
  std::erase_if(unexercised_, [&](const WorkingAxis& it) {
    return SizeOf(it.operand, it.axis, shapes).value_or(kEnoughElements) > 1;
  });
}

void Coverage::Add(const DimsByInput& sizes) {
  if (is_complete()) return;
  ShapeAnalysis shapes;
  AssumeInputSizes(model_, sizes, shapes);
  ForgetLongAxes(shapes);
}

Coverage::Gain Coverage::GainOf(const DimsByInput& sizes) const {
  ShapeAnalysis shapes;
  AssumeInputSizes(model_, sizes, shapes);
  Gain gain;
  for (const auto& [node, operand, axis] : unexercised_) {
    const int64_t size = SizeOf(operand, axis, shapes).value_or(1);
    gain.score += std::clamp<int64_t>(size, 1, kEnoughElements) - 1;
    gain.is_greatest &= size >= kEnoughElements;
    if (size > 1 && gain.node.empty()) gain.node = Describe(*node);
  }
  return gain;
}

}  // namespace onnxmill::internal
