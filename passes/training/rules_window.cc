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
  Value* ToCanvas(Value* value) const { return e_.Add({"Pad"}, {value, pads_}); }
  Value* FromCanvas(Value* value) const {
    return e_.Add({"Pad"}, {value, e_.Add({"Neg"}, {pads_})});
  }

  // For a Conv or a ConvTranspose between the canvas and the output.
  std::vector<Attribute> Attributes(int64_t groups = 1) const {
    return {{"dilations", dilations}, {"group", groups}, {"strides", strides}};
  }

  Dims strides;
  Dims dilations;

 private:
  Windows(Backward& b, Value* kernel, int axes) : e_(b.m) {
    const auto list = [&](const char* name, int64_t otherwise) {
      Dims values = b.node.Ints(name) ? *b.node.Ints(name) : Dims();
      values.resize(axes, otherwise);
      return values;
    };
    strides = list("strides", 1);
    dilations = list("dilations", 1);
    MathBuilder& m = e_;
    const auto reach = [&](Value* count, const Dims& step) {
      return m.Mul(m.Sub(count, m.Int(1)), m.Ints(step));
    };
    Value* canvas =
        m.Plus(m.Plus(reach(m.ShapeOf(b.y(), 2), strides), reach(kernel, dilations)), m.Int(1));
    Value* excess = m.Sub(canvas, m.ShapeOf(b.x(), 2));
    Value* before = m.Ints(list("pads", 0));
    if (const std::string_view mode = b.node.String("auto_pad", ""); mode.starts_with("SAME")) {
      Value* total = m.Add({"Max"}, {excess, m.Int(0)});
      before = m.Div(m.Plus(total, m.Int(mode == "SAME_LOWER")), m.Int(2));
    }
    pads_ = m.Concat({m.Ints({0, 0}), before, m.Ints({0, 0}), m.Sub(excess, before)});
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

  MathBuilder& e_;
  Value* pads_;
};

// `leading`, followed by the remaining axes up to `rank`.
Dims Reordering(Dims leading, size_t rank) {
  while (leading.size() < rank) leading.push_back(std::ssize(leading));
  return leading;
}

// A convolution of the canvas by the output's gradient, in which the batch plays the channels.
Value* ConvWeightGradient(Backward& b, const Windows& windows, int64_t groups) {
  MathBuilder& m = b.m;
  const size_t rank = windows.strides.size() + 2;
  Value* canvas = windows.ToCanvas(b.x());
  Value* batch = m.SizeAlong(b.x(), 0);
  Value* per_group = m.SizeAlong(b.x(1), 1);
  Value* extent = m.ShapeOf(canvas, 2);
  Value* grouped = m.Reshape(canvas, m.Concat({batch, m.Ints({groups}), per_group, extent}));
  Value* pictures = m.Reshape(AddTranspose(m, grouped, Reordering({2, 1, 0}, rank + 1)),
                              m.Concat({per_group, m.Mul(batch, m.Int(groups)), extent}));
  Value* gradient = m.Add(
      {"Conv", {{"dilations", windows.strides}, {"group", groups}, {"strides", windows.dilations}}},
      {pictures, AddTranspose(m, b.g(), Reordering({1, 0}, rank))});
  return AddTranspose(m, gradient, Reordering({1, 0}, rank));
}

Gradient Conv(Backward& b) {
  MathBuilder& m = b.m;
  MILL_ASSIGN_OR_RETURN(const Windows windows, Windows::Of(b, m.ShapeOf(b.x(1), 2)));
  const int64_t groups = b.node.Int("group", 1);
  if (b.input == 0)
    return windows.FromCanvas(
        m.Add({"ConvTranspose", windows.Attributes(groups)}, {b.g(), b.x(1)}));
  if (b.input == 1) return ConvWeightGradient(b, windows, groups);
  Dims all_but_channels = Reordering({}, windows.strides.size() + 2);
  std::erase(all_but_channels, 1);
  return m.Add({"ReduceSum", {{"keepdims", 0}}}, {b.g(), m.Ints(all_but_channels)});
}

Gradient MaxPool(Backward& b) {
  Operation operation = b.node.operation();
  std::erase_if(operation.attributes,
                [](const Attribute& it) { return it.name == "storage_order"; });
  return ScatterBack(b.m, b.g(), b.m.AddWithOutputs(std::move(operation), {b.x()}, {true, true})[1],
                     b.x());
}

Gradient AveragePool(Backward& b) {
  MathBuilder& m = b.m;
  Value* kernel = m.Ints(*b.node.Ints("kernel_shape"));
  MILL_ASSIGN_OR_RETURN(const Windows windows, Windows::Of(b, kernel));
  const auto planes = [&](int64_t count, Value* extent) {
    return m.Concat({m.Ints({count, 1}), extent});
  };
  Value* box = m.Filled(planes(1, kernel), 1);
  Value* inside = windows.ToCanvas(m.Filled(planes(1, m.ShapeOf(b.x(), 2)), 1));
  Value* count = b.node.Int("count_include_pad", 0) != 0
                     ? m.Add({"ReduceSum"}, {box})
                     : m.Add({"Conv", windows.Attributes()}, {inside, box});
  Value* g = m.Add({"Reshape"}, {m.Div(b.g(), count), planes(-1, m.ShapeOf(b.y(), 2))});
  return m.Reshape(windows.FromCanvas(m.Add({"ConvTranspose", windows.Attributes()}, {g, box})),
                   m.ShapeOf(b.x()));
}

}  // namespace

GradientRules WindowRules() {
  return {{"AveragePool", AveragePool}, {"Conv", Conv}, {"MaxPool", MaxPool}};
}

}  // namespace onnxmill::internal
