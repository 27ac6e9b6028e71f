// Operators, or uses of them, that an older opset lacks, spelled out in terms that it has. Most
// follow onnx's own definition; the common ones are written here as exporters spell them.

#include <algorithm>
#include <numeric>

#include "passes/opset/adapters/adapter.h"
#include "passes/opset/expand_call.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/proto/definition.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {

absl::Status ByDefinition(NodeEditor& e) {
  std::vector<Type> types(e.node.input_count());
  for (int i = 0; i < e.node.input_count(); ++i) types[i] = e.in(i).ToType();
  MILL_ASSIGN_OR_RETURN(const auto definition, DefinitionOf(e.node, types));
  std::vector<std::pair<const Value*, Use>> results;
  for (const Value* output : e.node.outputs()) {
    if (!output->uses().empty()) results.emplace_back(output, output->uses()[0]);
  }
  MILL_ASSIGN_OR_RETURN(const Expansion expansion, ExpandCall(e.node, definition->functions[0]));
  for (const auto& [old, use] : results) e.shapes().Inherit(*use.node->input(use.index), *old);
  e.Adopt(expansion.body);
  e.Adopt(expansion.arguments);
  for (const Node* node : expansion.body) {
    if (node->erased() || !node->output()) continue;
    // A Cast to the type that a value has does nothing, and not every runtime loads it.
    if (node->Is("Cast") && !node->output()->is_graph_output() &&
        CastTarget(*node) == e.shapes().Of(node->input(0)).type) {
      ReplaceValue(node->output(), node->input(0));
    }
    EraseIfUnused(node->output());
  }
  return absl::OkStatus();
}

namespace {

// Opset 24 added the lengths of an outside cache, and pads a mask that is too short.
absl::Status DecomposeNewerAttention(NodeEditor& e) {
  const Facts& key = e.in(1);
  const Facts& mask = e.in(3);
  const Facts& past = e.in(4);
  // Where the names mislead, the older operator refuses the mask.
  const auto fits = [&](const Dim& length) {
    return length == key.dim(-2) + (e.input(4) ? past.dim(2) : 0) ||
           (!e.input(4) && MeantAlike(length, key.dim(-2)));
  };
  const bool mask_fits = !e.input(3) || (mask.rank() > 0 && key.rank() >= 3 &&
                                         (!e.input(4) || past.rank() == 4) && fits(mask.dim(-1)));
  if (e.input(6) || !mask_fits) return ByDefinition(e);
  e.KeepInputs(6);
  return absl::OkStatus();
}

absl::Status RequireFloat(const NodeEditor& e) {
  if (IsFloat(e.in(0).type)) return absl::OkStatus();
  return ModelError("its input is not known to be a float");
}

absl::Status DecomposeGelu(NodeEditor& e) {
  MILL_RETURN_IF_ERROR(RequireFloat(e));
  const bool uses_tanh = e.node.String("approximate", "none") == "tanh";
  return e.Become({"Mul"}, AddGeluFactors(e, e.input(0), e.in(0).type, uses_tanh));
}

absl::Status DecomposeThresholdedRelu(NodeEditor& e) {
  MILL_RETURN_IF_ERROR(RequireFloat(e));
  Value* alpha = e.Scalar(e.in(0).type, e.node.Float("alpha", 1));
  Value* passes = e.Add({"Greater"}, {e.input(0), alpha});
  return e.Become({"Where"}, {passes, e.input(0), e.Scalar(e.in(0).type, 0)});
}

absl::Status DecomposeCastLike(NodeEditor& e) {
  if (e.in(1).type == DataType::kUndefined) return ModelError("the type to cast to is not known");
  return e.Become({"Cast", {{"to", e.in(1).type}}}, {e.input(0)});
}

// 0, 1, ... along an axis of the first input.
Value* Positions(NodeEditor& e, int64_t axis) {
  constexpr int64_t kMaxListed = 4096;
  Value* size = e.AddSizeOf(0, axis);
  if (const auto count = ScalarOf(size); count && *count <= kMaxListed) {
    Dims positions(static_cast<size_t>(*count));
    std::iota(positions.begin(), positions.end(), 0);
    return e.Ints(positions);
  }
  return e.Add({"Range"}, {e.Scalar(DataType::kInt64, 0), size, e.Scalar(DataType::kInt64, 1)});
}

absl::Status DecomposeTrilu(NodeEditor& e) {
  const DataType type = e.in(0).type;
  if (!IsNumber(type)) return ModelError("its input is not known to hold numbers");
  Value* rows = AddWithAxes(e, e.opset(), {"Unsqueeze"}, Positions(e, -2), {1});
  Value* diagonals = e.Add({"Sub"}, {Positions(e, -1), rows});
  Value* k = e.input(1) ? e.input(1) : e.Scalar(DataType::kInt64, 0);
  Value* outside = e.Add({e.node.Int("upper", 1) != 0 ? "Less" : "Greater"}, {diagonals, k});
  if (type == DataType::kBool) return e.Become({"And"}, {e.input(0), e.Add({"Not"}, {outside})});
  return e.Become({"Where"}, {outside, e.Scalar(type, 0), e.input(0)});
}

// Min, Max and Clip took only floats before opset 12. Runtimes have Where for few integer types.
absl::Status DecomposeIntegerBounds(NodeEditor& e) {
  if (e.in(0).type != DataType::kInt64 && e.in(0).type != DataType::kInt32) return absl::OkStatus();
  Value* result = e.input(0);
  for (int i = 1; i < e.node.input_count(); ++i) {
    if (!e.input(i)) continue;
    const bool is_floor = e.node.Is("Max") || (e.node.Is("Clip") && i == 1);
    Value* beyond = e.Add({is_floor ? "Less" : "Greater"}, {result, e.input(i)});
    result = e.Add({"Where"}, {beyond, e.input(i), result});
  }
  return e.Yield(result);
}

// The exponent had the type of the base before opset 12. Only an exact conversion will do.
absl::Status DecomposeMixedPow(NodeEditor& e) {
  const DataType type = e.in(0).type;
  const DataType given = e.in(1).type;
  if (!IsFloat(type) || given == type || given == DataType::kUndefined) return absl::OkStatus();
  const auto numbers = e.NumbersInput(1);
  const auto dims = e.in(1).dims();
  if (numbers && dims && ToDoubles(MakeTensor(type, *dims, *numbers)) == numbers) {
    e.SetInput(1, e.Constant(MakeTensor(type, *dims, *numbers)));
  } else if (BitWidth(given) < BitWidth(type)) {
    e.SetInput(1, AddCast(e, e.input(1), given, type));
  }
  return absl::OkStatus();
}

absl::Status DecomposeConstantOfShape(NodeEditor& e) {
  const Tensor value = FillOf(e.node);
  if (value.element_count() != 1) return ModelError("its value is not one element");
  return e.Become({"Expand"}, {e.Constant(value.Reshaped({})), e.input(0)});
}

// These did not broadcast before opset 8.
absl::Status DecomposeBroadcast(NodeEditor& e) {
  if (std::ranges::all_of(e.node.inputs(), [&](const Value* input) {
        return input == e.input(0) || SameShape(e.shapes().Of(input), e.in(0));
      })) {
    return absl::OkStatus();
  }
  if (e.node.IsAnyOf({"Max", "Min"})) return ModelError("its inputs may differ in shape");
  MILL_RETURN_IF_ERROR(RequireFloat(e));
  Value* sum = e.input(0);
  for (int i = 1; i < e.node.input_count(); ++i) sum = e.Add({"Add"}, {sum, e.input(i)});
  if (e.node.Is("Sum")) return e.Yield(sum);
  return e.Become({"Div"}, {sum, e.Scalar(e.in(0).type, e.node.input_count())});
}

}  // namespace

void AddDecompositions(std::vector<Adapter>& adapters) {
  const auto add = [&](std::vector<std::string_view> operators, int64_t version, Adapt decompose) {
    adapters.push_back(
        {.operators = std::move(operators), .version = version, .decompose = decompose});
  };
  add({"Max", "Mean", "Min", "Sum"}, 8, DecomposeBroadcast);
  add({"ConstantOfShape"}, 9, DecomposeConstantOfShape);
  add({"MeanVarianceNormalization"}, 9, ByDefinition);
  add({"ThresholdedRelu"}, 10, DecomposeThresholdedRelu);
  add({"Celu", "GreaterOrEqual", "LessOrEqual", "NegativeLogLikelihoodLoss",
       "SoftmaxCrossEntropyLoss"},
      12, ByDefinition);
  add({"Clip", "Max", "Min"}, 12, DecomposeIntegerBounds);
  add({"Pow"}, 12, DecomposeMixedPow);
  add({"HardSwish"}, 14, ByDefinition);
  add({"Trilu"}, 14, DecomposeTrilu);
  add({"CastLike"}, 15, DecomposeCastLike);
  add({"BlackmanWindow", "HammingWindow", "HannWindow", "SequenceMap"}, 17, ByDefinition);
  add({"CenterCropPad", "Mish"}, 18, ByDefinition);
  add({"AffineGrid"}, 20, ByDefinition);
  add({"Gelu"}, 20, DecomposeGelu);
  add({"Attention", "RotaryEmbedding"}, 23, ByDefinition);
  add({"Attention"}, 24, DecomposeNewerAttention);
  add({"Swish"}, 24, ByDefinition);
  add({"CausalConvWithState", "LinearAttention"}, 27, ByDefinition);
  add({"SwiGLU"}, 28, ByDefinition);
  add({"GeGLU", "GroupedMatMul", "Pack", "Unpack"}, 29, ByDefinition);
}

}  // namespace onnxmill::internal
