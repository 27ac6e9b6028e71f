// Gradients of the operators that move, repeat or drop elements.
//
// Sums go through ScatterElements: ONNX Runtime's ScatterND adds on several threads at once, and
// loses updates where indices repeat.

#include <algorithm>

#include "passes/training/rule.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

Value* AddInto(MathBuilder& m, Value* shape, Value* indices, Value* updates, int64_t axis) {
  const auto scatter = [&](Value* zeros, Value* terms) {
    return m.Add({"ScatterElements", {{"axis", axis}, {"reduction", std::string("add")}}},
                 {zeros, indices, terms});
  };
  if (BitWidth(m.type()) >= 32) return scatter(m.Filled(shape, 0), updates);
  // ONNX Runtime can't add in half precision here.
  const auto widen = [&](Value* it) { return m.Add({"Cast", {{"to", DataType::kFloat}}}, {it}); };
  return m.AsNumber(scatter(widen(m.Filled(shape, 0)), widen(updates)));
}

// The node's own operation on another first operand.
Value* Repeat(Backward& b, Value* operand) {
  std::vector<Value*> inputs = b.node.inputs();
  inputs[0] = operand;
  return b.m.Add({b.node.op_type(), b.node.attributes()}, inputs);
}

// In the shape of the first operand, where each of its elements lies.
Value* Positions(Backward& b) {
  MathBuilder& m = b.m;
  return m.Reshape(m.Add({"Range"}, {m.Int(0), m.Add({"Size"}, {b.x()}), m.Int(1)}),
                   m.ShapeOf(b.x()));
}

// Serves any operator that only copies: run on the positions, it tells where each element came
// from.
Gradient TracePositions(Backward& b) {
  return ScatterBack(b.m, b.g(), Repeat(b, Positions(b)), b.x());
}

Gradient Reshape(Backward& b) { return b.m.Reshape(b.g(), b.m.ShapeOf(b.x())); }

Gradient Transpose(Backward& b) {
  const Dims* order = b.node.Ints("perm");
  if (!order) return Repeat(b, b.g());
  Dims inverse(order->size());
  for (int64_t axis = 0; axis < std::ssize(inverse); ++axis) {
    const std::optional<int64_t> source = NormalizeAxis((*order)[axis], std::ssize(inverse));
    if (!source) return ModelError("its perm is out of range");
    inverse[*source] = axis;
  }
  return AddTranspose(b.m, b.g(), inverse);
}

Gradient Concat(Backward& b) {
  if (b.kept.empty()) {
    const int64_t axis = b.node.Int("axis", 0);
    std::vector<Value*> sizes;
    for (Value* part : b.node.inputs()) sizes.push_back(b.m.SizeAlong(part, axis));
    b.kept = b.m.AddWithOutputs({"Split", {{"axis", axis}}}, {b.g(), b.m.Concat(sizes)},
                                std::vector<bool>(b.node.input_count(), true));
  }
  return b.kept[b.input];
}

Gradient Split(Backward& b) {
  std::vector<Value*> parts = b.output_gradients;
  for (int i = 0; i < std::ssize(parts); ++i) {
    if (!b.node.output(i)) return ModelError("one of its outputs has no name");
    if (!parts[i]) parts[i] = b.m.Filled(b.m.ShapeOf(b.node.output(i)), 0);
  }
  return b.m.Concat(parts, b.node.Int("axis", 0));
}

Gradient Slice(Backward& b) {
  MathBuilder& m = b.m;
  const auto sliced = SlicedAxes(b.node, m.shapes());
  const auto is_plain = [](const SlicedAxis& it) {
    return it.step == 1 && it.start && it.start->constant();
  };
  if (!sliced || !std::ranges::all_of(*sliced, is_plain)) return TracePositions(b);
  MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
  Dims before(rank);
  for (const SlicedAxis& it : *sliced) before[it.axis] = *it.start->constant();
  Value* after = m.Sub(m.Sub(m.ShapeOf(b.x()), m.ShapeOf(b.y())), m.Ints(before));
  return m.Add({"Pad"}, {b.g(), m.Concat({m.Ints(before), after})});
}

Gradient Pad(Backward& b) {
  MathBuilder& m = b.m;
  if (b.node.String("mode", "constant") != "constant") {
    if (b.input > 0) return nullptr;
    // These modes ignore the constant value, which would have to be an integer here.
    Value* sources = m.Add({"Pad", b.node.attributes()}, {Positions(b), b.x(1), nullptr, b.x(3)});
    return ScatterBack(m, b.g(), sources, b.x());
  }
  Value* inner = m.Add({"Pad"}, {b.g(), m.Add({"Neg"}, {b.x(1)}), nullptr, b.x(3)});
  return b.input == 0 ? inner : m.Sub(b.Unbroadcast(b.g()), b.Unbroadcast(inner));
}

Gradient Gather(Backward& b) {
  MathBuilder& m = b.m;
  MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
  const std::optional<int64_t> axis = NormalizeAxis(b.node.Int("axis", 0), rank);
  if (!axis) return ModelError("its axis is out of range");
  Value* indices = m.Flat(b.x(1));
  Value* shape =
      m.Concat({m.ShapeOf(b.x(), 0, axis), m.ShapeOf(indices), m.ShapeOf(b.x(), *axis + 1)});
  Dims along_axis(rank, 1);
  along_axis[*axis] = -1;
  Value* spread = m.Add({"Expand"}, {m.Add({"Reshape"}, {indices, m.Ints(along_axis)}), shape});
  return AddInto(m, m.ShapeOf(b.x()), spread, m.Reshape(b.g(), shape), *axis);
}

Gradient GatherElements(Backward& b) {
  return AddInto(b.m, b.m.ShapeOf(b.x()), b.x(1), b.g(), b.node.Int("axis", 0));
}

Gradient CumSum(Backward& b) {
  return b.m.Add(
      {"CumSum",
       {{"exclusive", b.node.Int("exclusive", 0)}, {"reverse", b.node.Int("reverse", 0) ? 0 : 1}}},
      {b.g(), b.x(1)});
}

}  // namespace

Value* ScatterBack(MathBuilder& m, Value* g, Value* positions, Value* x) {
  Value* length = m.Flat(m.Add({"Size"}, {x}));
  return m.Reshape(AddInto(m, length, m.Flat(positions), m.Flat(g), 0), m.ShapeOf(x));
}

GradientRules LayoutRules() {
  return {
      {"Concat", Concat},
      {"CumSum", CumSum},
      {"Expand", [](Backward& b) -> Gradient { return b.Unbroadcast(b.g()); }},
      {"Flatten", Reshape},
      {"Gather", Gather},
      {"GatherElements", GatherElements},
      {"GatherND", TracePositions},
      {"Pad", Pad},
      {"Reshape", Reshape},
      {"Slice", Slice},
      {"Split", Split, /*takes_every_output=*/true},
      {"Squeeze", Reshape},
      {"Tile", TracePositions},
      {"Transpose", Transpose},
      {"Trilu", [](Backward& b) -> Gradient { return Repeat(b, b.g()); }},
      {"Unsqueeze", Reshape},
  };
}

}  // namespace onnxmill::internal
