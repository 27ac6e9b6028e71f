// Folds a step of the form y * scale + shift, with one constant per channel, into the Conv,
// ConvTranspose, Gemm or BatchNormalization that computes y:
//
//   (W x + b) * scale + shift = (scale W) x + (scale b + shift)
//
// The step is a BatchNormalization, or an Add, Sub, Mul or Div by a constant. The new weight is a
// recipe, and is rounded once more than the old. A weight with other users is not copied.
//
// A BatchNormalization also folds into a Conv after it, unless that pads its input with zeros that
// would then be shifted too:
//
//   W (x * scale + shift) + b = (W scale) x + (W shift + b)

#include <algorithm>
#include <cmath>
#include <tuple>

#include "passes/simplify/passes.h"
#include "passes/simplify/sizes.h"
#include "toolkit/base/status.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Numbers = std::vector<double>;

struct Step {
  Numbers scale;
  Numbers shift;
};

std::optional<Numbers> NumbersOf(const Value* value, int64_t count) {
  auto numbers = ConstantOf(value) ? ToDoubles(*value->constant()) : std::nullopt;
  if (numbers && numbers->size() == 1) numbers->assign(count, double{numbers->front()});
  return numbers && std::ssize(*numbers) == count ? numbers : std::nullopt;
}

// The numbers of a constant that varies along axis 1 alone when it broadcasts to `rank` axes.
std::optional<Numbers> PerChannel(const Value* value, int rank, int64_t channels) {
  const Tensor* tensor = ConstantOf(value);
  if (!tensor || tensor->rank() > rank) return std::nullopt;
  const int channel_axis = tensor->rank() - rank + 1;
  const bool fits = tensor->element_count() == 1 ||
                    (channel_axis >= 0 && tensor->dims()[channel_axis] == tensor->element_count());
  return fits ? NumbersOf(value, channels) : std::nullopt;
}

bool IsInferenceNorm(const Node& node) {
  return node.Is("BatchNormalization") && node.output_count() == 1 &&
         node.Int("training_mode", 0) == 0 && node.Int("spatial", 1) == 1;
}

std::optional<Step> StepOfNorm(const Node& norm, int64_t channels) {
  auto scale = NumbersOf(norm.input(1), channels);
  auto shift = NumbersOf(norm.input(2), channels);
  const auto mean = NumbersOf(norm.input(3), channels);
  const auto variance = NumbersOf(norm.input(4), channels);
  if (!IsInferenceNorm(norm) || !scale || !shift || !mean || !variance) return std::nullopt;
  for (int64_t c = 0; c < channels; ++c) {
    (*scale)[c] /= std::sqrt((*variance)[c] + norm.Float("epsilon", 1e-5f));
    (*shift)[c] -= (*mean)[c] * (*scale)[c];
  }
  return Step{*std::move(scale), *std::move(shift)};
}

std::optional<Step> StepOf(const Node& node, const Value* operand, int rank, int64_t channels) {
  if (node.Is("BatchNormalization")) return StepOfNorm(node, channels);
  const bool is_first = operand == node.input(0);
  auto numbers = PerChannel(node.input(is_first ? 1 : 0), rank, channels);
  if (!numbers || (!is_first && node.IsAnyOf({"Div", "Sub"}))) return std::nullopt;
  for (double& number : *numbers)
    number = node.Is("Sub") ? -number : node.Is("Div") ? 1 / number : number;
  if (node.IsAnyOf({"Add", "Sub"})) return Step{Numbers(channels, 1), *std::move(numbers)};
  return Step{*std::move(numbers), Numbers(channels, 0)};
}

// The layer's weight, seen so that its output channels run along `factor_dims`.
struct ChannelView {
  Dims weight_dims;
  Dims factor_dims;
};

std::optional<ChannelView> ViewOf(const Node& layer, const Dims& dims) {
  if (dims.empty() || (layer.Is("Gemm") && dims.size() != 2)) return std::nullopt;
  if (layer.Is("ConvTranspose")) {
    const int64_t groups = layer.Int("group", 1);
    if (dims.size() < 3 || groups <= 0 || dims[0] % groups != 0) return std::nullopt;
    return ChannelView{
        {groups, dims[0] / groups, dims[1], ElementCount(std::span(dims).subspan(2))},
        {groups, 1, dims[1], 1}};
  }
  const int axis = layer.Is("Gemm") && layer.Int("transB", 0) == 0 ? 1 : 0;
  ChannelView view{dims, Dims(dims.size(), 1)};
  view.factor_dims[axis] = dims[axis];
  return view;
}

double LargestOf(DataType type) { return type == DataType::kFloat16 ? kLargestFloat16 : 3e38; }

bool AllWithin(const Numbers& numbers, double limit) {
  return std::ranges::all_of(numbers, [&](double number) { return std::abs(number) <= limit; });
}

// Only half precision runs out of range in practice, so only there is the weight read to make sure.
absl::StatusOr<bool> StaysInRange(const Tensor& weight, const Numbers& scale,
                                  Resources& resources) {
  if (weight.type() != DataType::kFloat16) return AllWithin(scale, 1e18);
  MILL_ASSIGN_OR_RETURN(const auto range, ValueRange(weight, resources));
  constexpr double kLeastMagnitude = 0x1p-8;  // Weights of a sixty-fourth of this are still normal.
  const auto vanishes = [&](double factor) {
    return factor != 0 && std::abs(factor) * range.magnitude() < kLeastMagnitude;
  };
  return std::ranges::none_of(scale, vanishes) &&
         AllWithin(scale, LargestOf(weight.type()) / std::max(range.magnitude(), 1.0f));
}

std::optional<Numbers> BiasOf(const Node& layer, int64_t channels) {
  if (!layer.input(2)) return Numbers(channels, 0);
  auto bias = layer.Is("Gemm") ? PerChannel(layer.input(2), 2, channels)
                               : NumbersOf(layer.input(2), channels);
  if (bias)
    std::ranges::transform(*bias, bias->begin(),
                           [&](double it) { return it * layer.Float("beta", 1); });
  return bias;
}

Rewrite MatchAffine(const Node& node, MatchContext& context) {
  const Value* operand =
      node.Is("BatchNormalization") ? node.input(0) : FindConstantOperand(&node).other;
  const Node* layer = operand && operand->sole_user() ? operand->producer() : nullptr;
  if (!layer || !(layer->IsAnyOf({"Conv", "ConvTranspose", "Gemm"}) || IsInferenceNorm(*layer)))
    return Decline("it is not the only user of a layer");
  const Tensor* weight = ConstantOf(layer->input(1));
  const auto view =
      weight && IsFloat(weight->type()) ? ViewOf(*layer, weight->dims()) : std::nullopt;
  if (!view || ElementCount(view->factor_dims) > kMaxReadElements)
    return Decline("the layer's weight is not constant", layer);
  const int64_t channels = ElementCount(view->factor_dims);
  const int rank = context.facts(operand).rank();
  if (layer->Is("Gemm") && rank != 2) return Decline("the product is not a matrix", layer);
  const auto step = rank >= 2 ? StepOf(node, operand, rank, channels) : std::nullopt;
  auto bias = step ? BiasOf(*layer, channels) : std::nullopt;
  if (!bias) return Decline("the step or the bias is not one constant per channel");
  for (int64_t c = 0; c < channels; ++c) (*bias)[c] = (*bias)[c] * step->scale[c] + step->shift[c];
  if (!AllWithin(*bias, LargestOf(weight->type()))) return Decline("the bias would not be finite");

  Patch patch;
  std::vector<Ref> inputs(layer->inputs().begin(), layer->inputs().end());
  inputs.resize(std::max<size_t>(inputs.size(), 3));
  if (std::ranges::count(step->scale, 1) != channels) {
    if (!MayChangeConstant(*layer->input(1)) || weight->type() == DataType::kDouble)
      return Decline("the weight is shared, or of doubles", layer);
    if (!IsSimpleRecipe(*weight))
      return Decline("the weight has been through too many steps", layer);
    MILL_ASSIGN_OR_RETURN(const bool in_range,
                          StaysInRange(*weight, step->scale, context.resources));
    if (!in_range) return Decline("the weight might overflow or underflow", layer);
    const Tensor factors = MakeTensor(DataType::kFloat, view->factor_dims, step->scale);
    inputs[1] = patch.Constant(
        Scaled(weight->Reshaped(view->weight_dims), factors).Reshaped(weight->dims()),
        layer->input(1)->name());
  }
  if (layer->input(2) || std::ranges::count(*bias, 0) != channels) {
    inputs[2] = patch.Constant(
        MakeTensor(weight->type(), {channels}, *bias),
        layer->input(2) ? layer->input(2)->name() : layer->input(1)->name() + "_bias");
  }
  Operation operation = layer->operation();
  operation.RemoveAttribute("beta");
  return ReplaceWith(node, std::move(operation), std::move(inputs), std::move(patch));
}

// Adds W shift to the bias. `weight` is [filters, channels of a group, taps].
bool AddShiftedSums(const Tensor& weight, int64_t groups, const Numbers& shift, Numbers& bias) {
  const auto [filters, channels, taps] =
      std::tie(weight.dims()[0], weight.dims()[1], weight.dims()[2]);
  const int64_t slab = std::max<int64_t>(kMaxReadElements / (channels * taps), 1);
  for (int64_t first = 0; first < filters; first += slab) {
    const auto values = ToDoubles(Sliced(weight, 0, first, std::min(first + slab, filters)));
    if (!values) return false;
    for (int64_t i = 0; i < std::ssize(*values); ++i) {
      const int64_t filter = first + i / (channels * taps);
      bias[filter] +=
          (*values)[i] * shift[filter / (filters / groups) * channels + i / taps % channels];
    }
  }
  return true;
}

Rewrite MatchNormBefore(const Node& conv, MatchContext& context) {
  const Node* norm = ExclusiveProducer(conv.input(0), "BatchNormalization");
  const Tensor* weight = ConstantOf(conv.input(1));
  if (!norm || !weight) return Decline("it follows no norm, or its weight is not constant");
  const Dims& dims = weight->dims();
  const int64_t groups = conv.Int("group", 1);
  if (dims.size() < 3 || weight->element_count() == 0 || groups <= 0 || dims[0] % groups != 0 ||
      weight->type() != DataType::kFloat || !MayChangeConstant(*conv.input(1)) ||
      !IsSimpleRecipe(*weight))
    return Decline("the weight is shared, or not of float32");
  const auto step = StepOfNorm(*norm, dims[1] * groups);
  auto bias = BiasOf(conv, dims[0]);
  if (!step || !bias) return Decline("the norm or the bias is not constant");
  // The products would be that many times larger than their sum, and lose as many digits.
  constexpr double kLargestShift = 100;
  if (!AllWithin(step->shift, kLargestShift)) return Decline("the norm removes a large mean");
  const Dims* pads = conv.Ints("pads");
  const int64_t taps = ElementCount(std::span(dims).subspan(2));
  const bool is_padded = (pads && std::ranges::count(*pads, 0) != std::ssize(*pads)) ||
                         (taps > 1 && conv.String("auto_pad", "").starts_with("SAME"));
  if (is_padded && !AllWithin(step->shift, 0)) return Decline("it pads what the norm has shifted");
  MILL_ASSIGN_OR_RETURN(const bool in_range, StaysInRange(*weight, step->scale, context.resources));
  if (!in_range ||
      !AddShiftedSums(weight->Reshaped({dims[0], dims[1], taps}), groups, step->shift, *bias) ||
      !AllWithin(*bias, LargestOf(weight->type())))
    return Decline("the weight or the bias would not be finite");

  Patch patch;
  const Tensor scaled = Scaled(weight->Reshaped({groups, dims[0] / groups, dims[1], taps}),
                               MakeTensor(DataType::kFloat, {groups, 1, dims[1], 1}, step->scale));
  const std::string& name = conv.input(1)->name();
  std::vector<Ref> inputs = {
      norm->input(0), patch.Constant(scaled.Reshaped(dims), name),
      patch.Constant(MakeTensor(weight->type(), {dims[0]}, *bias),
                     conv.input(2) ? conv.input(2)->name() : name + "_bias")};
  return ReplaceWith(conv, conv.operation(), std::move(inputs), std::move(patch));
}

}  // namespace

Pass FoldIntoWeightsPass() {
  return PatternPass("fold-into-weights",
                     "Fold BatchNormalization, biases and scales into the layer beside them",
                     {{{"Add", "BatchNormalization", "Div", "Mul", "Sub"}, MatchAffine},
                      {{"Conv"}, MatchNormBefore}});
}

}  // namespace onnxmill::internal
