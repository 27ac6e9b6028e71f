// The pooling operators gained ceil_mode, dilations and bytes, and opset 22 ruled that ceil_mode
// adds no window that starts in the padding.

#include <algorithm>

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// Along one spatial axis.
struct Window {
  int64_t extent;  // With dilation.
  int64_t stride;
  int64_t before;
  int64_t after;
  std::optional<int64_t> size;

  // By how much the last window of ceil_mode reaches past the padding, where that is known.
  std::optional<int64_t> Overhang() const {
    if (stride == 1) return 0;
    if (!size || *size + before + after < extent) return std::nullopt;
    return (stride - (*size + before + after - extent) % stride) % stride;
  }
  bool MayStartInPadding() const { return after + Overhang().value_or(stride - 1) >= extent; }
};

std::vector<Window> WindowsOf(const NodeEditor& e) {
  const auto entry = [&](std::string_view name, int64_t index, int64_t otherwise) {
    const Dims* list = e.node.Ints(name);
    return list && index < std::ssize(*list)
               ? std::clamp<int64_t>((*list)[index], otherwise, INT32_MAX)
               : otherwise;
  };
  const int64_t count = std::ssize(*e.node.Ints("kernel_shape"));
  std::vector<Window> windows;
  for (int64_t i = 0; i < count; ++i) {
    windows.push_back({(entry("kernel_shape", i, 1) - 1) * entry("dilations", i, 1) + 1,
                       entry("strides", i, 1), entry("pads", i, 0), entry("pads", i + count, 0),
                       e.in(0).rank() == count + 2 ? e.in(0).dim(i + 2).constant() : std::nullopt});
  }
  return windows;
}

bool RoundsUp(const Node& node) {
  return node.Int("ceil_mode", 0) != 0 && !node.String("auto_pad", "").starts_with("SAME");
}

// Padding does not count in a maximum, so there more of it does what ceil_mode did.
absl::Status CeilModeDown(NodeEditor& e) {
  const std::vector<Window> windows = RoundsUp(e.node) ? WindowsOf(e) : std::vector<Window>();
  const bool may_pad = e.node.Is("MaxPool") && e.node.String("auto_pad", "NOTSET") == "NOTSET";
  Dims pads(2 * windows.size());
  for (size_t i = 0; i < windows.size(); ++i) {
    const std::optional<int64_t> more = windows[i].Overhang();
    if (more != 0 && (!more || !may_pad || windows[i].MayStartInPadding()))
      return ModelError("it has ceil_mode = 1");
    pads[i] = windows[i].before;
    pads[i + windows.size()] = windows[i].after + *more;
  }
  if (may_pad && !pads.empty()) e.node.SetAttribute({"pads", pads});
  e.node.RemoveAttribute("ceil_mode");
  return absl::OkStatus();
}

absl::Status DilationsDown(NodeEditor& e) {
  const Dims* dilations = e.node.Ints("dilations");
  if (dilations && *dilations != Dims(dilations->size(), 1)) return ModelError("it has dilations");
  e.node.RemoveAttribute("dilations");
  return absl::OkStatus();
}

absl::Status LastWindowAcross22(NodeEditor& e) {
  if (!RoundsUp(e.node) || std::ranges::none_of(WindowsOf(e), &Window::MayStartInPadding))
    return absl::OkStatus();
  return ModelError(
      "with ceil_mode its last window may start in the padding, which opset 22 ended");
}

absl::Status IndicesDown(NodeEditor& e) {
  if (e.IsUsed(1)) return ModelError("its indices are used");
  e.node.TruncateOutputs(1);
  e.node.RemoveAttribute("storage_order");
  return absl::OkStatus();
}

// MaxPool took only floats before opset 12, which hold every byte exactly. A window of padding
// alone would give the lowest float, which no byte holds; such a node is left to be refused.
absl::Status DecomposeBytePool(NodeEditor& e) {
  const DataType type = e.in(0).type;
  if (!IsInteger(type) || e.IsUsed(1)) return absl::OkStatus();
  const Dims* dilations = e.node.Ints("dilations");
  if ((dilations && *dilations != Dims(dilations->size(), 1)) ||
      (RoundsUp(e.node) && std::ranges::any_of(WindowsOf(e), &Window::MayStartInPadding)))
    return absl::OkStatus();
  Value* floats = e.Add({"Cast", {{"to", DataType::kFloat}}}, {e.input(0)});
  return e.Become({"Cast", {{"to", type}}}, {e.Add(e.node.operation(), {floats})});
}

}  // namespace

void AddPoolingAdapters(std::vector<Adapter>& adapters) {
  adapters.insert(
      adapters.end(),
      {
          {{"MaxPool"}, 8, nullptr, IndicesDown},
          {{"MaxPool"}, 10, nullptr, DilationsDown},
          {{"AveragePool", "MaxPool"}, 10, nullptr, CeilModeDown},
          {{"MaxPool"}, 12, nullptr, nullptr, DecomposeBytePool},
          {{"LpPool"}, 18, nullptr, DilationsDown},
          {{"LpPool"}, 18, nullptr, CeilModeDown},
          {{"AveragePool"}, 19, nullptr, DilationsDown},
          {{"AveragePool", "LpPool", "MaxPool"}, 22, LastWindowAcross22, LastWindowAcross22},
      });
}

}  // namespace onnxmill::internal
