#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "toolkit/ir/graph.h"
#include "toolkit/shape/dim.h"

namespace onnxmill::internal {

// Tensors of int64, int32 or bool with no more elements than this have their contents tracked.
inline constexpr int64_t kMaxTrackedElements = 64;

// What holds for a value in every run in which the model computes it.
struct Facts {
  // kUndefined unless the value is known to be a dense tensor.
  DataType type = DataType::kUndefined;
  // Absent when the rank is unknown. An unknown size is a symbol of its own.
  std::optional<Shape> shape;
  // Row-major. The shape is then constant.
  std::optional<std::vector<Dim>> elements;
  // For a sequence, an optional, a map or a sparse tensor: its type, without shapes.
  std::shared_ptr<const Type> container;

  // -1 when unknown.
  int rank() const { return shape ? static_cast<int>(shape->size()) : -1; }
  // A negative axis counts from the end. The axis must exist.
  const Dim& dim(int64_t axis) const { return (*shape)[axis < 0 ? axis + rank() : axis]; }
  // If the whole shape is constant.
  std::optional<Dims> dims() const { return shape ? ToDims(*shape) : std::nullopt; }
  // The facts as a file would state them. Only the inputs' own dimensions get a name.
  Type ToType() const;
};

// Infers facts on demand, for the main graph and its subgraphs, and remembers them.
//
// It trusts the types and fixed sizes of the model's inputs, and no other declared shape. Each of
// their dynamic dimensions is a symbol of its own, since exports give one name to sizes that
// differ. A declared element type fills in only where an operator is unknown.
//
// Facts stay true while each value keeps its meaning, so rewrites need not touch them. After
// changing a value's type or shape in place, call Clear.
class ShapeAnalysis {
 public:
  // The runs in which the facts must hold.
  enum class Runs { kAll, kWithoutEmptyTensors };

  ShapeAnalysis() : ShapeAnalysis(Runs::kAll) {}
  explicit ShapeAnalysis(Runs runs);
  ~ShapeAnalysis();

  Runs runs() const { return runs_; }

  // Nothing is known of null. The reference lasts until Clear.
  const Facts& Of(const Value* value);
  // The elements of an integer constant, or of a value whose elements are proven constant.
  std::optional<Dims> IntsOf(const Value* value);

  // Declares that a value not yet asked about equals `original`.
  void Inherit(const Value& value, const Value& original);
  // Takes an axis of an input to have this size, until Clear. Forgets the facts that were inferred
  // from the input, and returns their number.
  int64_t AssumeSize(const Value& input, int axis, const Dim& size);
  // Forgets the facts of a value whose meaning has changed, and those that were inferred from them.
  void Forget(const Value& value);
  void Clear();

 private:
  class Pool;

  bool Has(const Value& value) const;
  int64_t ForgetInferredFrom(const Value& value);
  void Store(const Value& value, const Facts* facts);

  Runs runs_;
  std::unique_ptr<Pool> pool_;
  std::vector<const Facts*> facts_;  // By Value::id.
};

}  // namespace onnxmill::internal
