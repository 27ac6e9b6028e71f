// Operators that gained an attribute, a value of one, or a new name. The way down is open to the
// nodes that behave as the older operator did.

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {
namespace {

absl::Status Rename(NodeEditor& e, const char* op_type) {
  e.node.operation().type = op_type;
  return absl::OkStatus();
}

// For an attribute that matters only with types that the older operator does not take.
absl::Status Forget(NodeEditor& e, std::string_view name) {
  e.node.RemoveAttribute(name);
  return absl::OkStatus();
}

absl::Status Forbid(const NodeEditor& e, std::string_view name, std::string_view value) {
  if (e.node.String(name, "") == value) return ModelError("it has ", name, " = ", value);
  return absl::OkStatus();
}

absl::Status GemmDown(NodeEditor& e) {
  if (e.input(2)) return absl::OkStatus();
  if (e.in(0).type == DataType::kUndefined) return ModelError("its input's type is not known");
  e.SetInput(2, e.Scalar(e.in(0).type, 0));
  e.node.RemoveAttribute("beta");
  return absl::OkStatus();
}

absl::Status TopKOrderDown(NodeEditor& e) {
  e.node.RemoveAttribute("sorted");
  return e.DropAttribute("largest", 1);
}

// The two modes differ in the order of the input's channels.
absl::Status DepthToSpaceDown(NodeEditor& e) {
  constexpr int64_t kMaxChannels = 1 << 16;
  const int64_t side = e.node.Int("blocksize", 0);
  const int64_t channels = e.in(0).rank() == 4 ? e.in(0).dim(1).constant().value_or(0) : 0;
  if (e.node.String("mode", "") != "CRD" || side < 1 || channels > kMaxChannels ||
      side > channels / side) {
    return e.DropAttribute("mode", "DCR");
  }
  Dims order;
  for (int64_t place = 0; place < side * side; ++place) {
    for (int64_t channel = place; channel < channels; channel += side * side)
      order.push_back(channel);
  }
  e.SetInput(0, e.Add({"Gather", {{"axis", 1}}}, {e.input(0), e.Ints(order)}));
  return Forget(e, "mode");
}

// Whether the input's size is 0 wherever the target's is.
bool ZerosAreCopies(const Facts& data, const Facts& shape) {
  if (const auto dims = data.dims(); dims && CheckedElementCount(*dims) > 0) return true;
  for (int axis = 0; shape.elements && axis < std::ssize(*shape.elements); ++axis) {
    const Dim& size = (*shape.elements)[axis];
    if (!NeverEqual(size, 0) && (axis >= data.rank() || !ZeroImpliesZero(size, data.dim(axis))))
      return false;
  }
  return shape.elements.has_value();
}

absl::Status ShapeDown(NodeEditor& e) {
  const int64_t start = e.node.Int("start", 0);
  const int64_t end = e.node.Int("end", INT64_MAX);
  if (start == 0 && end == INT64_MAX) return e.Become({"Shape"}, {e.input(0)});
  return e.Become({"Slice"}, {e.Add({"Shape"}, {e.input(0)}), e.Ints({start}), e.Ints({end})});
}

absl::Status RoiAlignUp(NodeEditor& e) {
  e.node.SetAttribute({"coordinate_transformation_mode", std::string("output_half_pixel")});
  return absl::OkStatus();
}

absl::Status RoiAlignDown(NodeEditor& e) {
  constexpr std::string_view kName = "coordinate_transformation_mode";
  if (!e.node.FindAttribute(kName)) return ModelError("it has ", kName, " = half_pixel");
  return e.DropAttribute(kName, "output_half_pixel");
}

absl::Status ScatterExtremesDown(NodeEditor& e) {
  MILL_RETURN_IF_ERROR(Forbid(e, "reduction", "max"));
  return Forbid(e, "reduction", "min");
}

absl::Status GridSampleUp(NodeEditor& e) {
  const std::string_view mode = e.node.String("mode", "");
  if (mode.starts_with("bi")) e.node.SetAttribute({"mode", std::string(mode.substr(2))});
  return absl::OkStatus();
}

absl::Status GridSampleDown(NodeEditor& e) {
  if (e.in(0).rank() != 4 && e.in(1).rank() != 4) return ModelError("its input is not an image");
  const std::string_view mode = e.node.String("mode", "");
  if (mode == "linear" || mode == "cubic") e.node.SetAttribute({"mode", absl::StrCat("bi", mode)});
  return absl::OkStatus();
}

}  // namespace

// Without allowzero, a 0 copies the input's size. As a last resort the input is first given a 0 in
// each such place: a target with a 0 means that it is empty anyway.
absl::Status DropAllowZero(NodeEditor& e) {
  const bool allows_zero = e.node.Int("allowzero", 0) != 0;
  e.node.RemoveAttribute("allowzero");
  if (!allows_zero || ZerosAreCopies(e.in(0), e.in(1))) return absl::OkStatus();
  if (e.out(0).rank() < 0) return ModelError("it has allowzero = 1 and an unknown rank");
  if (const auto target = ConstantReshapeTarget(e.in(0), *e.out(0).shape)) {
    e.SetInput(1, e.Ints(*target));
    return absl::OkStatus();
  }
  Dims row(e.out(0).rank(), 1);
  row.back() = -1;
  Value* is_filled = AddCast(e, AddCast(e, e.input(1), DataType::kInt64, DataType::kBool),
                             DataType::kBool, DataType::kInt64);
  e.SetInput(0, e.Add({"Expand"}, {e.Add({"Reshape"}, {e.input(0), e.Ints(row)}), is_filled}));
  return absl::OkStatus();
}

void AddAttributeAdapters(std::vector<Adapter>& adapters) {
  using E = NodeEditor&;
  adapters.insert(
      adapters.end(),
      {
          {{"DepthToSpace"}, 11, nullptr, DepthToSpaceDown},
          {{"Gemm"}, 11, nullptr, GemmDown},
          {{"Scatter"}, 11, [](E e) { return Rename(e, "ScatterElements"); }},
          {{"ScatterElements"}, 11, nullptr, [](E e) { return Rename(e, "Scatter"); }},
          {{"TopK"}, 11, nullptr, TopKOrderDown},
          {{"ArgMax", "ArgMin"},
           12,
           nullptr,
           [](E e) { return e.DropAttribute("select_last_index", 0); }},
          {{"GatherND"}, 12, nullptr, [](E e) { return e.DropAttribute("batch_dims", 0); }},
          {{"GRU", "LSTM", "RNN"}, 14, nullptr, [](E e) { return e.DropAttribute("layout", 0); }},
          {{"Reshape"}, 14, nullptr, DropAllowZero},
          {{"Shape"}, 15, nullptr, ShapeDown},
          {{"RoiAlign"}, 16, RoiAlignUp, RoiAlignDown},
          {{"ScatterElements", "ScatterND"},
           16,
           nullptr,
           [](E e) { return e.DropAttribute("reduction", "none"); }},
          {{"ScatterElements", "ScatterND"}, 18, nullptr, ScatterExtremesDown},
          {{"Cast", "CastLike", "QuantizeLinear"},
           19,
           nullptr,
           [](E e) { return Forget(e, "saturate"); }},
          {{"Pad"}, 19, nullptr, [](E e) { return Forbid(e, "mode", "wrap"); }},
          {{"Resize"},
           19,
           nullptr,
           [](E e) { return Forbid(e, "coordinate_transformation_mode", "half_pixel_symmetric"); }},
          {{"GridSample"}, 20, GridSampleUp, GridSampleDown},
          {{"Cast", "CastLike"}, 24, nullptr, [](E e) { return Forget(e, "round_mode"); }},
          {{"Range"}, 27, nullptr, [](E e) { return Forget(e, "stash_type"); }},
          {{"ScatterElements", "ScatterND"},
           29,
           nullptr,
           [](E e) { return Forbid(e, "reduction", "mean"); }},
      });
}

}  // namespace onnxmill::internal
