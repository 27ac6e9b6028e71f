// The experimental operators that the standard domain had up to opset 9. onnx has no schemas for
// them any more, so nothing has checked their nodes; runtimes still run them at those opsets.

#include <algorithm>

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// Of images in NCHW order.
constexpr int64_t kImageRank = 4;

absl::Status CheckFloatOperand(const NodeEditor& e) {
  if (!e.node.output()) return ModelError("it lacks its output");
  return IsFloat(e.in(0).type) ? absl::OkStatus() : ModelError("its input is no known float");
}

Value* TimesAttribute(NodeEditor& e, Value* x, std::string_view name) {
  return e.Add({"Mul"}, {x, e.Scalar(e.in(0).type, e.node.Float(name, 1))});
}

absl::Status Affine(NodeEditor& e) {
  MILL_RETURN_IF_ERROR(CheckFloatOperand(e));
  return e.Become({"Add"}, {TimesAttribute(e, e.input(0), "alpha"),
                            e.Scalar(e.in(0).type, e.node.Float("beta", 0))});
}

absl::Status Scale(NodeEditor& e) {
  MILL_RETURN_IF_ERROR(CheckFloatOperand(e));
  return e.Yield(TimesAttribute(e, e.input(0), "scale"));
}

absl::Status ImageScaler(NodeEditor& e) {
  MILL_RETURN_IF_ERROR(CheckFloatOperand(e));
  Value* scaled = TimesAttribute(e, e.input(0), "scale");
  const Attribute* bias = e.node.FindAttribute("bias");
  if (!bias || bias->floats.empty()) return e.Yield(scaled);
  const Tensor by_channel = MakeTensor(e.in(0).type, {std::ssize(bias->floats), 1, 1},
                                       {bias->floats.begin(), bias->floats.end()});
  return e.Become({"Add"}, {scaled, e.Constant(by_channel)});
}

// alpha f(beta x).
absl::Status ScaledActivation(NodeEditor& e) {
  MILL_RETURN_IF_ERROR(CheckFloatOperand(e));
  const Operation activation{e.node.Is("ScaledTanh") ? "Tanh" : "Softplus"};
  Value* activated = e.Add(activation, {TimesAttribute(e, e.input(0), "beta")});
  return e.Yield(TimesAttribute(e, activated, "alpha"));
}

// `border` is left, top, right, bottom. `scale`, a height and a width, overrides the last two.
absl::Status Crop(NodeEditor& e) {
  const Dims* border = e.node.Ints("border");
  const Dims* size = e.node.Ints("scale");
  const auto is_valid = [](const Dims* list, size_t length) {
    return list && list->size() == length &&
           std::ranges::all_of(*list, [](int64_t it) { return it >= 0 && it <= INT32_MAX; });
  };
  if (!e.input(0) || !is_valid(border, 4) || (size && !size->empty() && !is_valid(size, 2)))
    return ModelError("its border or its scale is not valid");
  const Dims starts = {(*border)[1], (*border)[0]};
  Dims ends = {(*border)[3], (*border)[2]};
  for (size_t i = 0; i < ends.size(); ++i)
    ends[i] = is_valid(size, 2) ? starts[i] + (*size)[i] : ends[i] > 0 ? -ends[i] : INT64_MAX;
  return e.Become({"Slice"}, {e.input(0), e.Ints(starts), e.Ints(ends),
                              e.Ints({kImageRank - 2, kImageRank - 1})});
}

absl::Status DynamicSlice(NodeEditor& e) { return e.Become({"Slice"}, e.node.inputs()); }

// The standard operator of opset 9 has a list of axes in place of two flags.
absl::Status MeanVarianceNormalization(NodeEditor& e) {
  const Dims axes = e.node.Int("across_channels", 0) != 0 ? Dims{0, 1, 2, 3} : Dims{0, 2, 3};
  if (e.node.Int("normalize_variance", 1) != 0)
    return e.Become({"MeanVarianceNormalization", {{"axes", axes}}}, {e.input(0)});
  return e.Become({"Sub"},
                  {e.input(0), AddWithAxes(e, e.opset(), {"ReduceMean"}, e.input(0), axes)});
}

}  // namespace

void AddRetiredAdapters(std::vector<Adapter>& adapters) {
  adapters.insert(adapters.end(), {
                                      {{"MeanVarianceNormalization"}, 9, MeanVarianceNormalization},
                                      {{"Affine"}, 10, Affine},
                                      {{"Crop"}, 10, Crop},
                                      {{"DynamicSlice"}, 10, DynamicSlice},
                                      {{"ImageScaler"}, 10, ImageScaler},
                                      {{"ParametricSoftplus", "ScaledTanh"}, 10, ScaledActivation},
                                      {{"Scale"}, 10, Scale},
                                  });
}

}  // namespace onnxmill::internal
