// Gradients of convolution and pooling. Sizes are worked out in the graph, so they may be dynamic.

#include <numeric>

#include "passes/training/rule.h"

namespace onnxmill::internal {
namespace {

// How the windows of a node lie on its input. Together they span the "canvas": the input with its
// padding, less what the last stride does not reach.
class Windows {
 public:
  // `kernel` is a vector of sizes.
  static absl::StatusOr<Windows> Of(Backward& b, Value* kernel) {
    MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
    if (rank < 3) return ModelError("its input has no spatial axis");
    Windows windows(b, kernel, rank - 2);
    if (b.node.String("auto_pad", "").starts_with("SAME") && windows.MaySkipMuch(kernel)) {
      return ModelError(
          "its stride is well above its kernel's size, and runtimes disagree on where ",
          "auto_pad then puts the windows; give it pads instead");
    }
    return windows;
  }

  // Both take [batch, channels, ...], from the input's extent to the canvas or back.
  Value* ToCanvas(Value* value) const { return e_.Op("Pad", {value, pads_}); }
  Value* FromCanvas(Value* value) const { return e_.Op("Pad", {value, e_.Op("Neg", {pads_})}); }

  // For a Conv or a ConvTranspose between the canvas and the output.
  std::vector<Attribute> Attributes(int64_t groups = 1) const {
    return {{"dilations", dilations}, {"group", groups}, {"strides", strides}};
  }

  Dims strides;
  Dims dilations;

 private:
  Windows(Backward& b, Value* kernel, int axes) : e_(b.e) {
    const auto list = [&](const char* name, int64_t otherwise) {
      Dims values = b.node.Ints(name) ? *b.node.Ints(name) : Dims();
      values.resize(axes, otherwise);
      return values;
    };
    strides = list("strides", 1);
    dilations = list("dilations", 1);
    Emitter& e = e_;
    const auto reach = [&](Value* count, const Dims& step) {
      return e.Mul(e.Sub(count, e.Int(1)), e.Ints(step));
    };
    Value* canvas =
        e.Add(e.Add(reach(e.ShapeOf(b.y(), 2), strides), reach(kernel, dilations)), e.Int(1));
    Value* excess = e.Sub(canvas, e.ShapeOf(b.x(), 2));
    Value* before = e.Ints(list("pads", 0));
    if (const std::string_view mode = b.node.String("auto_pad", ""); mode.starts_with("SAME")) {
      Value* total = e.Op("Max", {excess, e.Int(0)});
      before = e.Div(e.Add(total, e.Int(mode == "SAME_LOWER")), e.Int(2));
    }
    pads_ = e.Concat({e.Ints({0, 0}), before, e.Ints({0, 0}), e.Sub(excess, before)});
  }

  // Whether two or more elements may lie between one window and the next.
  bool MaySkipMuch(const Value* kernel) const {
    const auto& sizes = e_.shapes().Of(kernel).elements;
    for (size_t i = 0; i < strides.size(); ++i) {
      const int64_t size = sizes && i < sizes->size() ? (*sizes)[i].constant().value_or(1) : 1;
      if (strides[i] > (size - 1) * dilations[i] + 2) return true;
    }
    return false;
  }

  Emitter& e_;
  Value* pads_;
};

// `leading`, followed by the remaining axes up to `rank`.
Dims Reordering(Dims leading, size_t rank) {
  while (leading.size() < rank) leading.push_back(std::ssize(leading));
  return leading;
}

// A convolution of the canvas by the output's gradient, in which the batch plays the channels.
Value* ConvWeightGradient(Backward& b, const Windows& windows, int64_t groups) {
  Emitter& e = b.e;
  const size_t rank = windows.strides.size() + 2;
  Value* canvas = windows.ToCanvas(b.x());
  Value* batch = e.SizeAlong(b.x(), 0);
  Value* per_group = e.SizeAlong(b.x(1), 1);
  Value* extent = e.ShapeOf(canvas, 2);
  Value* grouped = e.Reshape(canvas, e.Concat({batch, e.Ints({groups}), per_group, extent}));
  Value* pictures = e.Reshape(e.Transpose(grouped, Reordering({2, 1, 0}, rank + 1)),
                              e.Concat({per_group, e.Mul(batch, e.Int(groups)), extent}));
  Value* gradient =
      e.Op("Conv", {pictures, e.Transpose(b.g(), Reordering({1, 0}, rank))},
           {{"dilations", windows.strides}, {"group", groups}, {"strides", windows.dilations}});
  return e.Transpose(gradient, Reordering({1, 0}, rank));
}

Gradient Conv(Backward& b) {
  Emitter& e = b.e;
  MILL_ASSIGN_OR_RETURN(const Windows windows, Windows::Of(b, e.ShapeOf(b.x(1), 2)));
  const int64_t groups = b.node.Int("group", 1);
  if (b.input == 0)
    return windows.FromCanvas(e.Op("ConvTranspose", {b.g(), b.x(1)}, windows.Attributes(groups)));
  if (b.input == 1) return ConvWeightGradient(b, windows, groups);
  Dims all_but_channels = Reordering({}, windows.strides.size() + 2);
  std::erase(all_but_channels, 1);
  return e.Op("ReduceSum", {b.g(), e.Ints(all_but_channels)}, {{"keepdims", 0}});
}

Gradient MaxPool(Backward& b) {
  Operation operation = b.node.operation();
  std::erase_if(operation.attributes,
                [](const Attribute& it) { return it.name == "storage_order"; });
  return ScatterBack(b.e, b.g(), b.e.OpWithOutputs(std::move(operation), {b.x()}, 2)[1], b.x());
}

Gradient AveragePool(Backward& b) {
  Emitter& e = b.e;
  Value* kernel = e.Ints(*b.node.Ints("kernel_shape"));
  MILL_ASSIGN_OR_RETURN(const Windows windows, Windows::Of(b, kernel));
  const auto planes = [&](int64_t count, Value* extent) {
    return e.Concat({e.Ints({count, 1}), extent});
  };
  Value* box = e.Filled(planes(1, kernel), 1);
  Value* inside = windows.ToCanvas(e.Filled(planes(1, e.ShapeOf(b.x(), 2)), 1));
  Value* count = b.node.Int("count_include_pad", 0) != 0
                     ? e.Op("ReduceSum", {box})
                     : e.Op("Conv", {inside, box}, windows.Attributes());
  Value* g = e.Op("Reshape", {e.Div(b.g(), count), planes(-1, e.ShapeOf(b.y(), 2))});
  return e.Reshape(windows.FromCanvas(e.Op("ConvTranspose", {g, box}, windows.Attributes())),
                   e.ShapeOf(b.x()));
}

}  // namespace

GradientRules WindowRules() {
  return {{"AveragePool", AveragePool}, {"Conv", Conv}, {"MaxPool", MaxPool}};
}

}  // namespace onnxmill::internal
