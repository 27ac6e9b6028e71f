#include "passes/precision/operators.h"

#include <initializer_list>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal::precision {
namespace {

absl::flat_hash_map<std::string_view, Role> MakeRoles() {
  absl::flat_hash_map<std::string_view, Role> roles;
  const auto add = [&](Role role, std::string_view names) {
    for (const std::string_view name : absl::StrSplit(names, ' ')) roles[name] = role;
  };
  add(Role::kMoves,
      "Cast CastLike CenterCropPad Compress Concat ConcatFromSequence Constant ConstantOfShape "
      "DepthToSpace Dropout Expand Flatten Gather GatherElements GatherND Identity OneHot Optional "
      "OptionalGetElement Pad Reshape ReverseSequence Scatter ScatterElements ScatterND SequenceAt "
      "SequenceConstruct SequenceEmpty SequenceErase SequenceInsert Slice SpaceToDepth Split "
      "SplitToSequence Squeeze TensorScatter Tile TopK Transpose Trilu Unique Unsqueeze Where");
  add(Role::kTests,
      "ArgMax ArgMin Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual NonZero "
      "OptionalHasElement SequenceLength Shape Size");
  add(Role::kLight,
      "Abs Add AveragePool BiasAdd BiasGelu Ceil Celu Clip Cosh CumProd CumSum Div Elu Exp "
      "Expm1 FastGelu Floor GeGLU Gelu GlobalAveragePool GlobalMaxPool HardSwish LeakyRelu Log "
      "Log1p LogCumSumExp LogSoftmax Max MaxPool Mean Min Mish Mod Mul Neg Pow PRelu QuickGelu "
      "Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
      "ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Resize Round Selu Shrink Sinh Softplus "
      "Sqrt Sub Sum SwiGLU Swish Tan ThresholdedRelu Upsample");
  add(Role::kBounds,
      "Acos Acosh Asin Asinh Atan Atanh Cos Erf Hardmax HardSigmoid Sigmoid Sign Sin Softmax "
      "Softsign Tanh");
  add(Role::kNormalizes,
      "BatchNormalization GroupNorm GroupNormalization InstanceNormalization LayerNormalization "
      "LpNormalization MeanVarianceNormalization RMSNormalization SimplifiedLayerNormalization "
      "SkipLayerNormalization SkipSimplifiedLayerNormalization");
  return roles;
}

// A slot a letter: T is float or either half, H is float or float16, and - keeps its type.
std::vector<Signature::Slot> SlotsOf(std::string_view letters) {
  std::vector<Signature::Slot> slots;
  for (const char letter : letters) {
    Signature::Slot& slot = slots.emplace_back();
    if (letter == '-') continue;
    slot.type_variable = "T";
    slot.allowed_types = {"tensor(float)", "tensor(float16)"};
    if (letter == 'T') slot.allowed_types.insert(slot.allowed_types.begin(), "tensor(bfloat16)");
  }
  return slots;
}

// As ONNX Runtime 1.32 declares them.
absl::flat_hash_map<std::string_view, Signature> MakeRuntimeSignatures() {
  struct Row {
    std::string_view name, inputs, outputs;
  };
  constexpr Row kRows[] = {
      {"Attention", "TTT-TT-", "TT"},
      {"BiasAdd", "HHH", "H"},
      {"BiasGelu", "TT", "T"},
      {"BiasSplitGelu", "HH", "H"},
      {"EmbedLayerNormalization", "--HHHHH--", "H-H"},
      {"FastGelu", "TT", "T"},
      {"FusedConv", "HHHH", "H"},
      {"FusedGemm", "HHH", "H"},
      {"FusedMatMul", "TT", "T"},
      {"GatherBlockQuantized", "--T-", "T"},
      {"Gelu", "T", "T"},
      {"GroupNorm", "HHH", "H"},
      {"GroupQueryAttention", "TTTTT--TT-TT--TT-", "TTTT"},
      {"MatMulNBits", "T-TT-T", "T"},
      {"MultiHeadAttention", "TTTT-TTT--", "TTTT"},
      {"QuickGelu", "T", "T"},
      {"RotaryEmbedding", "T-TT", "T"},
      {"SimplifiedLayerNormalization", "TT", "T-"},
      {"SkipLayerNormalization", "TTTTT", "T--T"},
      {"SkipSimplifiedLayerNormalization", "TTTT", "T--T"},
  };
  absl::flat_hash_map<std::string_view, Signature> signatures;
  for (const Row& row : kRows)
    signatures[row.name] = {.inputs = SlotsOf(row.inputs), .outputs = SlotsOf(row.outputs)};
  return signatures;
}

const Signature* FindRuntimeSignature(std::string_view name) {
  static const auto& signatures = *new auto(MakeRuntimeSignatures());
  const auto found = signatures.find(name);
  return found == signatures.end() ? nullptr : &found->second;
}

// GroupQueryAttention's cache has the type of its queries unless it is quantized.
const Signature* FindQuantizedCacheSignature(const Node& node) {
  static const auto& signature =
      *new Signature{.inputs = SlotsOf("TTT----TT-TT--TT-"), .outputs = SlotsOf("T--T")};
  const bool is_quantized = node.String("k_quant_type", "NONE") != "NONE" ||
                            node.String("v_quant_type", "NONE") != "NONE";
  return node.Is("GroupQueryAttention", kMicrosoftDomain) && is_quantized ? &signature : nullptr;
}

}  // namespace

Role RoleOf(const Node& node) {
  static const auto& roles = *new auto(MakeRoles());
  const auto found = roles.find(node.op_type());
  return found != roles.end() && FindSlots(node) ? found->second : Role::kHeavy;
}

const Signature* FindSlots(const Node& node) {
  // ONNX Runtime registers this one operator in the standard domain.
  if (node.domain() != kMicrosoftDomain && !node.Is("SimplifiedLayerNormalization"))
    return node.is_standard() ? FindSignature(node) : nullptr;
  if (const Signature* signature = FindQuantizedCacheSignature(node)) return signature;
  return FindRuntimeSignature(node.op_type());
}

bool IsOperatorName(std::string_view name) {
  return FindSignature(name, NewestOpset()) || FindRuntimeSignature(name);
}

bool TakesAnyType(const Use& use) {
  return use.index == 0 && use.node->IsAnyOf({"Cast", "CastLike", "Shape", "Size"});
}

bool IsParameter(const Use& use) {
  return (use.node->IsAnyOf({"Dropout", "Resize", "Upsample"}) && use.index > 0) ||
         (use.node->Is("OneHot") && use.index < 2);
}

bool IsAttentionMask(const Use& use) {
  const Node& node = *use.node;
  if (node.Is("Attention")) return use.index == 3;
  if (node.Is("GroupQueryAttention", kMicrosoftDomain)) return use.index == 10;
  return use.index == 5 && (node.Is("Attention", kMicrosoftDomain) ||
                            node.Is("MultiHeadAttention", kMicrosoftDomain));
}

DataType CastTarget(const Node& node) {
  return node.Is("Cast") ? static_cast<DataType>(node.Int("to", 0)) : DataType::kUndefined;
}

Tensor HeldTensor(const Node& node) {
  if (!node.IsAnyOf({"Constant", "ConstantOfShape"})) return {};
  if (node.attributes().empty()) return MakeTensor(DataType::kFloat, {1}, {0});
  if (const Tensor* tensor = node.TensorAttribute("value"))
    return IsFloat(tensor->type()) ? *tensor : Tensor();
  const Attribute& value = node.attributes()[0];
  if (value.floats.empty()) return {};
  const Dims dims = value.kind == Attribute::Kind::kFloat ? Dims() : Dims{std::ssize(value.floats)};
  return MakeTensor(DataType::kFloat, dims, {value.floats.begin(), value.floats.end()});
}

std::optional<double> NumberIn(const Value* value) {
  constexpr int kMaxCasts = 3;
  for (int depth = 0; value && depth <= kMaxCasts; ++depth) {
    if (value->constant()) return ToScalar(*value->constant());
    const Node* producer = value->producer();
    if (!producer) break;
    if (const Tensor held = HeldTensor(*producer)) return ToScalar(held);
    value = producer->IsAnyOf({"Cast", "CastLike", "Identity"}) ? producer->input(0) : nullptr;
  }
  return std::nullopt;
}

}  // namespace onnxmill::internal::precision
