// BatchNormalization's changing signature, and the younger normalizations spelled out as exporters
// did before they existed. Half-precision statistics are computed in float.

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/axes.h"

namespace onnxmill::internal {
namespace {

absl::Status SpatialUp(NodeEditor& e) {
  if (e.in(0).rank() == 2) e.node.RemoveAttribute("spatial");
  return e.DropAttribute("spatial", 1);
}

// Before opset 14, having more outputs is what asks for training.
absl::Status InferenceOnly(NodeEditor& e) {
  if (e.node.outputs().size() > 1) return ModelError("it is in training mode");
  e.node.TruncateOutputs(1);
  return e.DropAttribute("training_mode", 0);
}

absl::StatusOr<DataType> StatisticsType(const NodeEditor& e) {
  if (!IsFloat(e.in(0).type)) return ModelError("its input is not known to be a float");
  const bool is_double = e.in(0).type == DataType::kDouble ||
                         e.node.Int("stash_type", 1) == static_cast<int>(DataType::kDouble);
  return is_double ? DataType::kDouble : DataType::kFloat;
}

absl::StatusOr<Dims> TrailingAxes(const NodeEditor& e) {
  const int64_t first = e.node.Int("axis", -1);
  const int64_t count = first < 0 ? -first : e.in(0).rank() - first;
  if (count < 1 || count > 64) return ModelError("the rank of its input is not known");
  return AxisRange(first, first + count);
}

// sqrt(mean(x^2) + epsilon)
Value* RootMeanSquare(NodeEditor& e, Value* x, DataType type, const Dims& axes) {
  Value* mean =
      AddWithAxes(e, e.opset(), {"ReduceMean"}, e.Add({"Pow"}, {x, e.Scalar(type, 2)}), axes);
  return e.Add({"Sqrt"}, {e.Add({"Add"}, {mean, e.Scalar(type, e.node.Float("epsilon", 1e-5F))})});
}

struct Standardized {
  Value* result;  // In the input's type; the others are in that of the statistics.
  Value* mean;
  Value* deviation;
};

Standardized Standardize(NodeEditor& e, Value* x, DataType type, const Dims& axes) {
  x = AddCast(e, x, e.in(0).type, type);
  Value* mean = AddWithAxes(e, e.opset(), {"ReduceMean"}, x, axes);
  Value* centred = e.Add({"Sub"}, {x, mean});
  Value* deviation = RootMeanSquare(e, centred, type, axes);
  return {AddCast(e, e.Add({"Div"}, {centred, deviation}), type, e.in(0).type), mean, deviation};
}

absl::Status DecomposeLayerNormalization(NodeEditor& e) {
  MILL_ASSIGN_OR_RETURN(const DataType type, StatisticsType(e));
  MILL_ASSIGN_OR_RETURN(const Dims axes, TrailingAxes(e));
  const Standardized parts = Standardize(e, e.input(0), type, axes);
  const auto stash = static_cast<DataType>(e.node.Int("stash_type", 1));
  if (e.IsUsed(1)) e.ReplaceOutput(1, AddCast(e, parts.mean, type, stash));
  if (e.IsUsed(2))
    e.ReplaceOutput(2, AddCast(e, e.Add({"Reciprocal"}, {parts.deviation}), type, stash));
  Value* scaled = e.Add({"Mul"}, {parts.result, e.input(1)});
  return e.Yield(e.input(2) ? e.Add({"Add"}, {scaled, e.input(2)}) : scaled);
}

absl::Status DecomposeRmsNormalization(NodeEditor& e) {
  MILL_ASSIGN_OR_RETURN(const DataType type, StatisticsType(e));
  MILL_ASSIGN_OR_RETURN(const Dims axes, TrailingAxes(e));
  if (!IsFloat(e.in(1).type)) return ModelError("its scale is not known to be a float");
  Value* x = AddCast(e, e.input(0), e.in(0).type, type);
  Value* normal = e.Add({"Div"}, {x, RootMeanSquare(e, x, type, axes)});
  return e.Become({"Mul"}, {AddCast(e, normal, type, e.in(1).type), e.input(1)});
}

Value* Reshape(NodeEditor& e, Value* data, const Dims& dims) {
  return e.Add({"Reshape"}, {data, e.Ints(dims)});
}

// The input as [batch, groups, rest]. A -1 for the rest would fail on an empty batch.
Value* InGroups(NodeEditor& e, int64_t groups) {
  if (const auto rest = FloorDiv(Product(*e.in(0).shape, 1), groups).constant())
    return Reshape(e, e.input(0), {0, groups, *rest});
  Value* size = e.Add({"ReduceProd"}, {e.Add({"Shape", {{"start", 1}}}, {e.input(0)})});
  Value* rest = e.Add({"Div"}, {size, e.Ints({groups})});
  return e.Add({"Reshape"},
               {e.input(0), e.Add({"Concat", {{"axis", 0}}}, {e.Ints({0, groups}), rest})});
}

// The scale and the bias have an entry per group at opset 18, and per channel from 21 on. The
// former is deprecated, so the way down from 21 passes it by.
absl::Status DecomposeGroupNormalization(NodeEditor& e) {
  MILL_ASSIGN_OR_RETURN(const DataType type, StatisticsType(e));
  const int64_t groups = e.node.Int("num_groups", 0);
  if (e.in(0).rank() < 2 || groups < 1) return ModelError("the rank of its input is not known");
  const auto affine = [&](Value* x, int64_t rank) {
    Dims column(rank - 1, 1);
    column[0] = -1;
    Value* scaled = e.Add({"Mul"}, {x, Reshape(e, e.input(1), column)});
    return e.Add({"Add"}, {scaled, Reshape(e, e.input(2), column)});
  };
  Value* y = Standardize(e, InGroups(e, groups), type, {2}).result;
  const bool by_group = e.opset() < 21;
  y = e.Add({"Reshape"}, {by_group ? affine(y, 3) : y, e.Add({"Shape"}, {e.input(0)})});
  return e.Yield(by_group ? y : affine(y, e.in(0).rank()));
}

absl::Status GroupNormalizationUp(NodeEditor& e) {
  Value* width = e.Add({"Div"}, {e.AddSizeOf(0, 1), e.Ints({e.node.Int("num_groups", 1)})});
  for (const int index : {1, 2}) {
    Value* repeated = e.Add({"Expand"}, {Reshape(e, e.input(index), {-1, 1}), width});
    e.SetInput(index, Reshape(e, repeated, {-1}));
  }
  return absl::OkStatus();
}

}  // namespace

void AddNormalizationAdapters(std::vector<Adapter>& adapters) {
  adapters.insert(
      adapters.end(),
      {
          {{"BatchNormalization"}, 9, SpatialUp},
          {{"BatchNormalization"}, 14, InferenceOnly, InferenceOnly},
          {{"LayerNormalization"}, 17, nullptr, nullptr, DecomposeLayerNormalization},
          {{"GroupNormalization"}, 18, nullptr, nullptr, DecomposeGroupNormalization},
          {{"GroupNormalization"}, 21, GroupNormalizationUp, nullptr, DecomposeGroupNormalization},
          {{"RMSNormalization"}, 23, nullptr, nullptr, DecomposeRmsNormalization},
      });
}

}  // namespace onnxmill::internal
