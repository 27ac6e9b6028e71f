// Gradients of the operators that move, repeat or drop elements.
//
// Sums go through ScatterElements: ONNX Runtime's ScatterND adds on several threads at once, and
// loses updates where indices repeat.

#include <algorithm>

#include "passes/training/rule.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

Value* AddInto(Emitter& e, Value* shape, Value* indices, Value* updates, int64_t axis) {
  const auto scatter = [&](Value* zeros, Value* terms) {
    return e.Op("ScatterElements", {zeros, indices, terms},
                {{"axis", axis}, {"reduction", std::string("add")}});
  };
  if (BitWidth(e.type()) >= 32) return scatter(e.Filled(shape, 0), updates);
  // ONNX Runtime can't add in half precision here.
  const auto widen = [&](Value* it) { return e.Op("Cast", {it}, {{"to", DataType::kFloat}}); };
  return e.AsNumber(scatter(widen(e.Filled(shape, 0)), widen(updates)));
}

// The node's own operation on another first operand.
Value* Repeat(Backward& b, Value* operand) {
  std::vector<Value*> inputs = b.node.inputs();
  inputs[0] = operand;
  return b.e.Op(b.node.op_type(), inputs, b.node.attributes());
}

// In the shape of the first operand, where each of its elements lies.
Value* Positions(Backward& b) {
  Emitter& e = b.e;
  return e.Reshape(e.Op("Range", {e.Int(0), e.Op("Size", {b.x()}), e.Int(1)}), e.ShapeOf(b.x()));
}

// Serves any operator that only copies: run on the positions, it tells where each element came
// from.
Gradient TracePositions(Backward& b) {
  return ScatterBack(b.e, b.g(), Repeat(b, Positions(b)), b.x());
}

Gradient Reshape(Backward& b) { return b.e.Reshape(b.g(), b.e.ShapeOf(b.x())); }

Gradient Transpose(Backward& b) {
  const Dims* order = b.node.Ints("perm");
  if (!order) return Repeat(b, b.g());
  Dims inverse(order->size());
  for (int64_t axis = 0; axis < std::ssize(inverse); ++axis) {
    const std::optional<int64_t> source = NormalizeAxis((*order)[axis], std::ssize(inverse));
    if (!source) return ModelError("its perm is out of range");
    inverse[*source] = axis;
  }
  return b.e.Transpose(b.g(), inverse);
}

Gradient Concat(Backward& b) {
  if (b.kept.empty()) {
    const int64_t axis = b.node.Int("axis", 0);
    std::vector<Value*> sizes;
    for (Value* part : b.node.inputs()) sizes.push_back(b.e.SizeAlong(part, axis));
    b.kept = b.e.OpWithOutputs({"Split", {{"axis", axis}}}, {b.g(), b.e.Concat(sizes)},
                               b.node.input_count());
  }
  return b.kept[b.input];
}

Gradient Split(Backward& b) {
  std::vector<Value*> parts = b.output_gradients;
  for (int i = 0; i < std::ssize(parts); ++i) {
    if (!b.node.output(i)) return ModelError("one of its outputs has no name");
    if (!parts[i]) parts[i] = b.e.Filled(b.e.ShapeOf(b.node.output(i)), 0);
  }
  return b.e.Concat(parts, b.node.Int("axis", 0));
}

Gradient Slice(Backward& b) {
  Emitter& e = b.e;
  const auto sliced = SlicedAxes(b.node, e.shapes());
  const auto is_plain = [](const SlicedAxis& it) {
    return it.step == 1 && it.start && it.start->constant();
  };
  if (!sliced || !std::ranges::all_of(*sliced, is_plain)) return TracePositions(b);
  MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
  Dims before(rank);
  for (const SlicedAxis& it : *sliced) before[it.axis] = *it.start->constant();
  Value* after = e.Sub(e.Sub(e.ShapeOf(b.x()), e.ShapeOf(b.y())), e.Ints(before));
  return e.Op("Pad", {b.g(), e.Concat({e.Ints(before), after})});
}

Gradient Pad(Backward& b) {
  Emitter& e = b.e;
  if (b.node.String("mode", "constant") != "constant") {
    if (b.input > 0) return nullptr;
    // These modes ignore the constant value, which would have to be an integer here.
    Value* sources = e.Op("Pad", {Positions(b), b.x(1), nullptr, b.x(3)}, b.node.attributes());
    return ScatterBack(e, b.g(), sources, b.x());
  }
  Value* inner = e.Op("Pad", {b.g(), e.Op("Neg", {b.x(1)}), nullptr, b.x(3)});
  return b.input == 0 ? inner : e.Sub(b.Unbroadcast(b.g()), b.Unbroadcast(inner));
}

Gradient Gather(Backward& b) {
  Emitter& e = b.e;
  MILL_ASSIGN_OR_RETURN(const int rank, b.RankOf(b.x()));
  const std::optional<int64_t> axis = NormalizeAxis(b.node.Int("axis", 0), rank);
  if (!axis) return ModelError("its axis is out of range");
  Value* indices = e.Flat(b.x(1));
  Value* shape =
      e.Concat({e.ShapeOf(b.x(), 0, axis), e.ShapeOf(indices), e.ShapeOf(b.x(), *axis + 1)});
  Dims along_axis(rank, 1);
  along_axis[*axis] = -1;
  Value* spread = e.Op("Expand", {e.Op("Reshape", {indices, e.Ints(along_axis)}), shape});
  return AddInto(e, e.ShapeOf(b.x()), spread, e.Reshape(b.g(), shape), *axis);
}

Gradient GatherElements(Backward& b) {
  return AddInto(b.e, b.e.ShapeOf(b.x()), b.x(1), b.g(), b.node.Int("axis", 0));
}

Gradient CumSum(Backward& b) {
  return b.e.Op(
      "CumSum", {b.g(), b.x(1)},
      {{"exclusive", b.node.Int("exclusive", 0)}, {"reverse", b.node.Int("reverse", 0) ? 0 : 1}});
}

}  // namespace

Value* ScatterBack(Emitter& e, Value* g, Value* positions, Value* x) {
  Value* length = e.Flat(e.Op("Size", {x}));
  return e.Reshape(AddInto(e, length, e.Flat(positions), e.Flat(g), 0), e.ShapeOf(x));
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
