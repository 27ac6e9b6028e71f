#pragma once

#include "toolkit/ir/builder.h"
#include "toolkit/ir/model.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// A builder with short forms for the formulas of losses and gradients. It appends to the graph, and
// does nothing clever with shapes that are known, since the simplifier runs afterwards.
class MathBuilder final : public GraphBuilder {
 public:
  MathBuilder(Graph& graph, ShapeAnalysis& shapes) : GraphBuilder(graph), shapes_(shapes) {}

  // New values are named after `stem`, and new numbers have `type`.
  void Begin(const std::string& stem, DataType type);
  DataType type() const { return type_; }
  ShapeAnalysis& shapes() const { return shapes_; }

  Value* Plus(Value* a, Value* b) { return Add({"Add"}, {a, b}); }
  Value* Sub(Value* a, Value* b) { return Add({"Sub"}, {a, b}); }
  Value* Mul(Value* a, Value* b) { return Add({"Mul"}, {a, b}); }
  Value* Div(Value* a, Value* b) { return Add({"Div"}, {a, b}); }
  Value* Scale(Value* value, double factor) { return Mul(value, Number(factor)); }
  // `value` where `condition` holds, else 0.
  Value* Masked(Value* condition, Value* value) {
    return Add({"Where"}, {condition, value, Number(0)});
  }
  Value* AsNumber(Value* value) { return Add({"Cast", {{"to", type_}}}, {value}); }
  Value* Concat(const std::vector<Value*>& parts, int64_t axis = 0) {
    return Add({"Concat", {{"axis", axis}}}, parts);
  }

  Value* Number(double value) { return Scalar(type_, value); }
  Value* Filled(Value* shape, double value);

  Value* ShapeOf(Value* value, int64_t start = 0, std::optional<int64_t> end = std::nullopt);
  // A vector of one element.
  Value* SizeAlong(Value* value, int64_t axis) {
    return Add({"Gather"}, {ShapeOf(value), Ints({axis})});
  }
  Value* Reshape(Value* value, Value* shape) {
    return Add({"Reshape", {{"allowzero", 1}}}, {value, shape});
  }
  Value* Flat(Value* value) { return Add({"Reshape"}, {value, Ints({-1})}); }

  // Undoes broadcasting: sums `value` down to the shape of `operand`.
  Value* SumTo(Value* value, Value* operand);

 private:
  ShapeAnalysis& shapes_;
  DataType type_ = DataType::kFloat;
};

}  // namespace onnxmill::internal
