#pragma once

#include "toolkit/ir/model.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// The opsets whose operators mean what the training passes take them to. ONNX Runtime's training
// build reads nothing newer.
inline constexpr int64_t kOldestTrainingOpset = 18;
inline constexpr int64_t kNewestTrainingOpset = 21;

// Appends standard operators to a graph. It does nothing clever with shapes that are known, since
// the simplifier runs afterwards.
class Emitter {
 public:
  Emitter(Graph& graph, ShapeAnalysis& shapes) : graph_(graph), shapes_(shapes) {}

  // New values are named after `stem`, and new numbers have `type`.
  void Begin(std::string stem, DataType type);
  DataType type() const { return type_; }
  ShapeAnalysis& shapes() const { return shapes_; }

  Value* Op(std::string type, const std::vector<Value*>& inputs,
            std::vector<Attribute> attributes = {});
  std::vector<Value*> OpWithOutputs(Operation operation, const std::vector<Value*>& inputs,
                                    int count);
  Value* Add(Value* a, Value* b) { return Op("Add", {a, b}); }
  Value* Sub(Value* a, Value* b) { return Op("Sub", {a, b}); }
  Value* Mul(Value* a, Value* b) { return Op("Mul", {a, b}); }
  Value* Div(Value* a, Value* b) { return Op("Div", {a, b}); }
  Value* Scale(Value* value, double factor) { return Mul(value, Number(factor)); }
  // `value` where `condition` holds, else 0.
  Value* Masked(Value* condition, Value* value) {
    return Op("Where", {condition, value, Number(0)});
  }
  Value* AsNumber(Value* value) { return Op("Cast", {value}, {{"to", type_}}); }
  Value* Transpose(Value* value, Dims order) {
    return Op("Transpose", {value}, {{"perm", std::move(order)}});
  }
  Value* Concat(const std::vector<Value*>& parts, int64_t axis = 0) {
    return Op("Concat", parts, {{"axis", axis}});
  }

  Value* Number(double value);
  Value* Int(int64_t value);
  Value* Ints(const Dims& values);
  Value* Filled(Value* shape, double value);

  Value* ShapeOf(Value* value, int64_t start = 0, std::optional<int64_t> end = std::nullopt);
  // A vector of one element.
  Value* SizeAlong(Value* value, int64_t axis) {
    return Op("Gather", {ShapeOf(value), Ints({axis})});
  }
  Value* Reshape(Value* value, Value* shape) {
    return Op("Reshape", {value, shape}, {{"allowzero", 1}});
  }
  Value* Flat(Value* value) { return Op("Reshape", {value, Ints({-1})}); }

  // Undoes broadcasting: sums `value` down to the shape of `operand`.
  Value* SumTo(Value* value, Value* operand);

 private:
  Value* Constant(Tensor tensor);

  Graph& graph_;
  ShapeAnalysis& shapes_;
  std::string stem_;
  DataType type_ = DataType::kFloat;
};

}  // namespace onnxmill::internal
