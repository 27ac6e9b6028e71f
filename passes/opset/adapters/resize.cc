// Upsample and Resize. Up to opset 10 the coordinates are asymmetric, and the nearest neighbour is
// found by rounding down along an axis that grows and up along one that shrinks.

#include <algorithm>
#include <cmath>

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Numbers = std::vector<double>;

constexpr char kCoordinates[] = "coordinate_transformation_mode";
// The inputs from opset 11 on.
constexpr int kRoi = 1;
constexpr int kScales = 2;
constexpr int kSizes = 3;

Value* Floats(NodeEditor& e, const Numbers& values) {
  return e.Constant(MakeTensor(DataType::kFloat, {std::ssize(values)}, values));
}

bool NoneShrinks(const std::optional<Numbers>& scales) {
  return scales && std::ranges::all_of(*scales, [](double scale) { return scale >= 1; });
}

bool NoneGrows(const std::optional<Numbers>& scales) {
  return scales && std::ranges::all_of(*scales, [](double scale) { return scale <= 1; });
}

bool IsGiven(const NodeEditor& e, int index) {
  return e.input(index) && e.in(index).dims() != Dims{0};
}

absl::Status UpsampleScalesUp(NodeEditor& e) {
  const std::vector<float>& scales = e.node.FindAttribute("scales")->floats;
  e.SetInput(1, Floats(e, {scales.begin(), scales.end()}));
  e.node.RemoveAttribute("scales");
  return absl::OkStatus();
}

absl::Status UpsampleScalesDown(NodeEditor& e) {
  const std::optional<Numbers> scales = e.NumbersInput(1);
  if (!scales) return ModelError("its scales are not constant");
  e.node.SetAttribute({"scales", std::vector<float>(scales->begin(), scales->end())});
  e.KeepInputs(1);
  return absl::OkStatus();
}

// On its way to opset 11 it stays an Upsample, which tells the next step that no axis shrinks.
absl::Status UpsampleUp(NodeEditor& e) {
  if (e.target() == 10) e.node.operation().type = "Resize";
  return absl::OkStatus();
}

absl::Status ResizeToUpsample(NodeEditor& e) {
  if (!NoneShrinks(e.NumbersInput(1))) return ModelError("it may shrink an axis");
  e.node.operation().type = "Upsample";
  return absl::OkStatus();
}

Operation AsymmetricResize(std::string_view mode, const char* rounding) {
  Operation resize{"Resize",
                   {{"mode", std::string(mode)}, {kCoordinates, std::string("asymmetric")}}};
  if (mode == "nearest") resize.attributes.emplace_back("nearest_mode", std::string(rounding));
  return resize;
}

absl::Status CoordinatesUp(NodeEditor& e) {
  const std::string_view mode = e.node.String("mode", "nearest");
  const std::optional<Numbers> scales = e.NumbersInput(1);
  Value* roi = Floats(e, {});
  if (mode != "nearest" || e.node.Is("Upsample") || NoneShrinks(scales))
    return e.Become(AsymmetricResize(mode, "floor"), {e.input(0), roi, e.input(1)});
  if (NoneGrows(scales))
    return e.Become(AsymmetricResize(mode, "ceil"), {e.input(0), roi, e.input(1)});
  Value* one = e.Scalar(DataType::kFloat, 1);
  Value* shrunk =
      e.Add(AsymmetricResize(mode, "ceil"), {e.input(0), roi, e.Add({"Min"}, {e.input(1), one})});
  return e.Become(AsymmetricResize(mode, "floor"),
                  {shrunk, roi, e.Add({"Max"}, {e.input(1), one})});
}

// Constant scales that give the node's sizes, in float arithmetic as runtimes use.
std::optional<Numbers> ScalesForSizes(const NodeEditor& e) {
  const Facts& sizes = e.in(kSizes);
  if (!sizes.elements || std::ssize(*sizes.elements) != e.in(0).rank()) return std::nullopt;
  Numbers scales;
  for (int axis = 0; axis < e.in(0).rank(); ++axis) {
    const Dim& from = e.in(0).dim(axis);
    const Dim& to = (*sizes.elements)[axis];
    const std::optional<Dim> factor = from == to ? Dim(1) : ExactQuotient(to, from);
    if (factor && factor->constant() > 0) {
      scales.push_back(static_cast<double>(*factor->constant()));
      continue;
    }
    if (!(from.constant() > 0 && to.constant() > 0)) return std::nullopt;
    const auto old_size = static_cast<float>(*from.constant());
    const auto new_size = static_cast<float>(*to.constant());
    const float scale = new_size / old_size;
    if (std::floor(double{scale} * old_size) != new_size) return std::nullopt;
    scales.push_back(scale);
  }
  return scales;
}

bool SamplesAsOpset10(const Node& node, const std::optional<Numbers>& scales) {
  const std::string_view mode = node.String("mode", "nearest");
  const std::string_view coordinates = node.String(kCoordinates, "half_pixel");
  const std::string_view rounding = node.String("nearest_mode", "round_prefer_floor");
  if (mode != "nearest") return mode == "linear" && coordinates == "asymmetric";
  if (coordinates == "asymmetric")
    return (rounding == "floor" && NoneShrinks(scales)) ||
           (rounding == "ceil" && NoneGrows(scales));
  // A whole factor repeats each element, whether one measures from its corner or its centre.
  return (coordinates == "half_pixel" || coordinates == "pytorch_half_pixel") &&
         rounding.starts_with("round") && NoneShrinks(scales) &&
         std::ranges::all_of(*scales, [](double scale) { return scale == std::floor(scale); });
}

absl::Status CoordinatesDown(NodeEditor& e) {
  const bool has_sizes = IsGiven(e, kSizes);
  const std::optional<Numbers> scales = has_sizes ? ScalesForSizes(e) : e.NumbersInput(kScales);
  if (has_sizes && !scales) return ModelError("no constant scales give its sizes");
  if (!SamplesAsOpset10(e.node, scales)) return ModelError("it samples in a way that came later");
  return e.Become({"Resize", {{"mode", std::string(e.node.String("mode", "nearest"))}}},
                  {e.input(0), has_sizes ? Floats(e, *scales) : e.input(kScales)});
}

// tf_half_pixel_for_nn lies half a pixel further than half_pixel, and floor(x + 1/2) is x rounded
// with ties up.
absl::Status HalfPixelForNearestUp(NodeEditor& e) {
  if (e.node.String(kCoordinates, "") != "tf_half_pixel_for_nn") return absl::OkStatus();
  if (e.node.String("mode", "nearest") != "nearest" || e.node.String("nearest_mode", "") != "floor")
    return ModelError("it does not take the floor of ", kCoordinates, " = tf_half_pixel_for_nn");
  e.node.SetAttribute({"nearest_mode", std::string("round_prefer_ceil")});
  e.node.SetAttribute({kCoordinates, std::string("half_pixel")});
  return absl::OkStatus();
}

absl::Status OptionalInputsUp(NodeEditor& e) {
  if (e.node.String(kCoordinates, "") != "tf_crop_and_resize") e.SetInput(kRoi, nullptr);
  const bool has_sizes = IsGiven(e, kSizes) && !(e.in(kScales).dims() > Dims{0});
  e.SetInput(has_sizes ? kScales : kSizes, nullptr);
  return absl::OkStatus();
}

absl::Status OptionalInputsDown(NodeEditor& e) {
  for (const int index : {kRoi, kScales}) {
    if (!e.input(index)) e.SetInput(index, Floats(e, {}));
  }
  return absl::OkStatus();
}

// Spreads an input that has `parts` entries for each listed axis over all axes. `others` has the
// entries for a tensor of which no axis is listed.
void Spread(NodeEditor& e, int index, const Dims& axes, int64_t parts, Value* others) {
  const int64_t rank = e.in(0).rank();
  const int64_t count = std::ssize(axes);
  Dims places(parts * rank);
  for (int64_t i = 0; i < parts * rank; ++i) places[i] = parts * count + i;
  for (int64_t i = 0; i < parts * count; ++i) places[i / count * rank + axes[i % count]] = i;
  std::optional<Numbers> given = e.NumbersInput(index);
  if (given && std::ssize(*given) == parts * count && others->constant()) {
    const Numbers rest = ToDoubles(*others->constant()).value_or(Numbers(parts * rank));
    given->insert(given->end(), rest.begin(), rest.end());
    Numbers spread;
    for (const int64_t place : places) spread.push_back((*given)[place]);
    e.SetInput(index, e.Constant(MakeTensor(e.in(index).type, {parts * rank}, spread)));
    return;
  }
  Value* all = e.Add({"Concat", {{"axis", 0}}}, {e.input(index), others});
  e.SetInput(index, e.Add({"Gather"}, {all, e.Ints(places)}));
}

absl::Status ResizeAxesDown(NodeEditor& e) {
  constexpr std::string_view kPolicy = "keep_aspect_ratio_policy";
  if (!IsGiven(e, kSizes)) e.node.RemoveAttribute(kPolicy);
  MILL_RETURN_IF_ERROR(e.DropAttribute(kPolicy, "stretch"));
  MILL_RETURN_IF_ERROR(e.DropAttribute("antialias", 0));
  Dims axes = e.node.Ints("axes") ? *e.node.Ints("axes") : Dims();
  e.node.RemoveAttribute("axes");
  if (axes.empty()) return absl::OkStatus();
  const int64_t rank = e.in(0).rank();
  for (int64_t& axis : axes) {
    if (!NormalizeAxis(axis, rank)) return ModelError("the rank of its input is not known");
    axis = *NormalizeAxis(axis, rank);
  }
  if (IsGiven(e, kRoi)) {
    if (!IsFloat(e.in(kRoi).type)) return ModelError("the type of its roi is not known");
    Numbers whole(rank, 0);
    whole.resize(2 * rank, 1);
    Spread(e, kRoi, axes, 2, e.Constant(MakeTensor(e.in(kRoi).type, {2 * rank}, whole)));
  }
  if (IsGiven(e, kScales)) Spread(e, kScales, axes, 1, Floats(e, Numbers(rank, 1)));
  if (IsGiven(e, kSizes)) {
    const std::optional<Dims> dims = e.in(0).dims();
    Spread(e, kSizes, axes, 1, dims ? e.Ints(*dims) : e.Add({"Shape"}, {e.input(0)}));
  }
  return absl::OkStatus();
}

}  // namespace

void AddResizeAdapters(std::vector<Adapter>& adapters) {
  adapters.insert(adapters.end(), {
                                      {{"Upsample"}, 9, UpsampleScalesUp, UpsampleScalesDown},
                                      {{"Upsample"}, 10, UpsampleUp},
                                      {{"Resize"}, 10, nullptr, ResizeToUpsample},
                                      {{"Upsample"}, 11, CoordinatesUp},
                                      {{"Resize"}, 11, CoordinatesUp, CoordinatesDown},
                                      {{"Resize"}, 13, HalfPixelForNearestUp},
                                      {{"Resize"}, 13, OptionalInputsUp, OptionalInputsDown},
                                      {{"Resize"}, 18, nullptr, ResizeAxesDown},
                                  });
}

}  // namespace onnxmill::internal
