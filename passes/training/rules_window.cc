// Gradients of convolution, pooling and resizing. Sizes are worked out in the graph, so they may be
// dynamic.

#include <numeric>

#include "passes/training/rule.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal {
namespace {

// How the windows of a node lie on its input. Together they span the "canvas": the input with its
// padding, less what the last stride does not reach. A ConvTranspose has its windows on its output,
// and one for each element of its input.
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
    const bool is_transposed = b.node.Is("ConvTranspose");
    Value* counts = m.ShapeOf(is_transposed ? b.x() : b.y(), 2);
    Value* canvas = m.Plus(m.Plus(reach(counts, strides), reach(kernel, dilations)), m.Int(1));
    Value* excess = m.Sub(canvas, m.ShapeOf(is_transposed ? b.y() : b.x(), 2));
    Value* before = m.Ints(list("pads", 0));
    const std::string_view mode = b.node.String("auto_pad", "");
    if (mode.starts_with("SAME") || b.node.Ints("output_shape")) {
      Value* total = m.Add({"Max"}, {m.Plus(excess, m.Ints(list("output_padding", 0))), m.Int(0)});
      before = m.Div(m.Plus(total, m.Int(mode != "SAME_UPPER")), m.Int(2));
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

// A convolution of the canvas by what the windows give, in which the batch plays the channels.
Value* ConvWeightGradient(Backward& b, const Windows& windows, int64_t groups, Value* canvas,
                          Value* of_windows) {
  MathBuilder& m = b.m;
  const size_t rank = windows.strides.size() + 2;
  Value* batch = m.SizeAlong(b.x(), 0);
  Value* per_group = m.SizeAlong(b.x(1), 1);
  Value* extent = m.ShapeOf(canvas, 2);
  Value* grouped = m.Reshape(canvas, m.Concat({batch, m.Ints({groups}), per_group, extent}));
  Value* pictures = m.Reshape(AddTranspose(m, grouped, Reordering({2, 1, 0}, rank + 1)),
                              m.Concat({per_group, m.Mul(batch, m.Int(groups)), extent}));
  Value* gradient = m.Add(
      {"Conv", {{"dilations", windows.strides}, {"group", groups}, {"strides", windows.dilations}}},
      {pictures, AddTranspose(m, of_windows, Reordering({1, 0}, rank))});
  return AddTranspose(m, gradient, Reordering({1, 0}, rank));
}

Gradient Conv(Backward& b) {
  MathBuilder& m = b.m;
  MILL_ASSIGN_OR_RETURN(const Windows windows, Windows::Of(b, m.ShapeOf(b.x(1), 2)));
  const int64_t groups = b.node.Int("group", 1);
  const bool is_transposed = b.node.Is("ConvTranspose");
  if (b.input == 0 && is_transposed)
    return m.Add({"Conv", windows.Attributes(groups)}, {windows.ToCanvas(b.g()), b.x(1)});
  if (b.input == 0)
    return windows.FromCanvas(
        m.Add({"ConvTranspose", windows.Attributes(groups)}, {b.g(), b.x(1)}));
  if (b.input == 1) {
    return ConvWeightGradient(b, windows, groups, windows.ToCanvas(is_transposed ? b.g() : b.x()),
                              is_transposed ? b.x() : b.g());
  }
  Dims all_but_channels = Reordering({}, windows.strides.size() + 2);
  std::erase(all_but_channels, 1);
  return m.Add({"ReduceSum", {{"keepdims", 0}}}, {b.g(), m.Ints(all_but_channels)});
}

Gradient MaxPool(Backward& b) {
  Operation operation = b.node.operation();
  operation.RemoveAttribute("storage_order");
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

// A Resize that changes no size copies its input, though a scale of 1.1 should move the samples. So
// the picture below is widened, to no other effect, whenever the node itself changes a size.
Value* WidthFactor(Backward& b) {
  MathBuilder& m = b.m;
  Value* differs = m.Add({"Not"}, {m.Add({"Equal"}, {m.ShapeOf(b.x()), m.ShapeOf(b.y())})});
  Value* any = m.Add({"ReduceMax"}, {m.Add({"Cast", {{"to", DataType::kFloat}}}, {differs})});
  return m.Add({"Add"}, {any, m.Scalar(DataType::kFloat, 1)});
}

// Every mode is linear, and treats each axis by itself. So resizing the identity along one axis
// gives that axis's matrix, [new size, old size], and the gradient is multiplied by each in turn.
Gradient Resize(Backward& b) {
  MathBuilder& m = b.m;
  if (b.input > 0) return nullptr;
  if (b.node.String("coordinate_transformation_mode", "") == "tf_crop_and_resize" ||
      b.node.String("keep_aspect_ratio_policy", "stretch") != "stretch")
    return ModelError("it crops, or keeps an aspect ratio");
  MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
  Operation operation = b.node.operation();
  operation.RemoveAttribute("axes");
  const Dims axes = b.node.Ints("axes") ? *b.node.Ints("axes") : Reordering({}, rank);
  const Tensor* stated = ConstantOf(b.x(2));
  const auto scales = stated && !b.x(3) ? ToDoubles(*stated) : std::nullopt;
  const Facts& from = m.shapes().Of(b.x());
  const Facts& to = m.shapes().Of(b.y());
  Value* g = b.g();
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int64_t axis = axes[i] < 0 ? axes[i] + rank : axes[i];
    if (axis < 0 || axis >= rank) return ModelError("one of its axes is out of range");
    if (scales ? i < std::ssize(*scales) && (*scales)[i] == 1
               : b.x(3) && to.rank() == rank && from.dim(axis) == to.dim(axis))
      continue;
    // Shaped as a picture, for which every mode has a kernel: a channel for each old position.
    Value* size = m.SizeAlong(b.x(), axis);
    Value* identity = m.Add({"EyeLike"}, {m.Filled(m.Concat({size, size}), 0)});
    Value* picture = m.Add({"Unsqueeze"}, {identity, m.Ints({0, 3})});
    Value* factors = nullptr;
    Value* sizes = nullptr;
    if (b.x(3)) {
      sizes = m.Concat({m.Ints({1}), size, m.SizeAlong(b.y(), axis), m.Ints({1})});
    } else {
      Value* one = m.Constant(MakeTensor(DataType::kFloat, {1}, {1}));
      factors = m.Concat({one, one, m.Add({"Gather"}, {b.x(2), m.Ints({i})}), WidthFactor(b)});
    }
    Value* resized = m.Add(operation, {picture, nullptr, factors, sizes});
    Value* column = m.Add({"Gather", {{"axis", 3}}}, {resized, m.Int(0)});
    Value* matrix = AddTranspose(m, m.Add({"Squeeze"}, {column, m.Ints({0})}), {1, 0});
    Dims swap = Reordering({}, rank);
    std::swap(swap[axis], swap.back());
    g = AddTranspose(m, m.Add({"MatMul"}, {AddTranspose(m, g, swap), matrix}), swap);
  }
  return g;
}

}  // namespace

GradientRules WindowRules() {
  return {{"AveragePool", AveragePool},
          {"Conv", Conv},
          {"ConvTranspose", Conv},
          {"MaxPool", MaxPool},
          {"Resize", Resize}};
}

}  // namespace onnxmill::internal
