#include "passes/precision/hazards.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "passes/selection.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal::precision {
namespace {

// A Cast of a weight, or of one of the model's inputs, says nothing about the arithmetic after it.
bool IsComputedIn(DataType type, const Value& value, const Flow& flow) {
  const bool is_given = value.initializer() || (value.is_input() && !value.graph().owner());
  return !is_given && flow.ElementOf(&value) == type;
}

// ONNX Runtime falls back from a GPU on the CPU, and from float16 on float32, but has nothing to
// fall back on for bfloat16. So only operators that are known to have such a CUDA kernel convert.
void KeepWhatCudaLacks(Flow& flow) {
  static const auto& known = *new absl::flat_hash_set<std::string_view>(absl::StrSplit(
      "Add Attention BiasGelu Cast Concat Constant Conv Div Expand FastGelu Flatten Gather "
      "GatherND Gelu Gemm Identity If LayerNormalization Loop MatMul Mul MultiHeadAttention "
      "QuickGelu Relu Reshape RotaryEmbedding Shape SimplifiedLayerNormalization "
      "SkipLayerNormalization SkipSimplifiedLayerNormalization Slice Softmax Split Squeeze Sub "
      "Tanh Transpose Unsqueeze Where",
      ' '));
  for (Step& step : flow.steps()) {
    if (step.kind == Step::Kind::kNode && !known.contains(step.node->op_type()))
      step.Keep(Reason::kRuntime);
  }
}

// ONNX Runtime's CPU kernel sums in float16, without SIMD: over Whisper's 1,500 keys it takes
// minutes, and is off by 6%. A model for that CPU gains nothing from it at any length. A portable
// one may well run on a GPU, so it gives up half precision only where the keys are known to be
// many.
void KeepSlowAttention(Flow& flow, Target target, ShapeAnalysis& shapes) {
  constexpr int64_t kManyKeys = 128;
  for (Step& step : flow.steps()) {
    if (!step.Is({"Attention"})) continue;
    int64_t count = 0;
    for (const int new_or_past : {1, 4}) {
      const Facts& keys = shapes.Of(step.node->input(new_or_past));
      if (keys.rank() >= 3) count += keys.dim(-2).constant().value_or(0);
    }
    if (target == Target::kOrtCpu || count >= kManyKeys) step.Keep(Reason::kRuntime);
  }
}

}  // namespace

absl::Status CheckOperatorNames(std::string_view flag, const std::vector<std::string>& operators,
                                const Model& model) {
  const std::vector<Node*> nodes = AllNodes(model.graph());
  for (const std::string& name : operators) {
    if (std::ranges::count(AllOperators(), name, &Operator::name) > 0 ||
        std::ranges::count(nodes, name, &Node::op_type) > 0)
      continue;
    return ModelError(flag, ": no operator is called '", name,
                      "'; `onnxmill inspect` lists those of the model");
  }
  return absl::OkStatus();
}

absl::Status KeepExcluded(Flow& flow, const Goal& goal, const std::vector<std::string>& operators) {
  MILL_RETURN_IF_ERROR(CheckOperatorNames("--exclude-ops", operators, flow.model()));
  MILL_ASSIGN_OR_RETURN(const Selection excluded, Selection::Make(goal.exclude, flow.model()));
  // A weight must not be rounded on its way to an excluded node.
  ValueTable<bool> is_read(flow, false);
  flow.Backward(is_read, [&](Step& step) {
    if (step.kind == Step::Kind::kInterface) return;
    const bool leads_there = step.Is({"Cast", "DequantizeLinear", "Identity", "Transpose"}) &&
                             is_read[step.node->output()];
    if (!leads_there && !excluded.Has(*step.node) &&
        std::ranges::count(operators, step.node->op_type()) == 0) {
      return;
    }
    step.Keep(Reason::kExcluded);
    for (const Value* source : step.sources) is_read[source] = true;
  });
  return absl::OkStatus();
}

void KeepUnrunnable(Flow& flow) {
  for (Step& step : flow.steps()) {
    if (step.Is({"Bernoulli", "BlackmanWindow", "EyeLike", "HammingWindow", "HannWindow",
                 "MelWeightMatrix", "Multinomial", "RandomNormal", "RandomNormalLike",
                 "RandomUniform", "RandomUniformLike"})) {
      step.Keep(Reason::kRuntime);
    }
    if (step.Is({"ScatterElements", "ScatterND"}) &&
        step.node->String("reduction", "none") != "none")
      step.Keep(Reason::kRuntime);
    if (step.Is({"Clip"}) && flow.to() == DataType::kBfloat16 &&
        flow.model().opset() < kOpsetWithBfloat16Clip)
      step.Keep(Reason::kRuntime);
    // Its float16 kernel can't add a mask to scores that it gives out, nor take one of integers.
    if (step.Is({"Attention"}) &&
        (step.node->output(3) || IsInteger(flow.ElementOf(step.node->input(3)))))
      step.Keep(Reason::kRuntime);
    // In training it would write the new running statistics over the caller's inputs.
    if (step.Is({"BatchNormalization"}) && step.node->outputs().size() > 1)
      step.Keep(Reason::kRuntime);
    // ONNX Runtime 1.26 crashes as it loads a float16 input that has a default.
    if (step.kind == Step::Kind::kInterface && !step.writes.empty() &&
        step.writes[0]->initializer())
      step.Keep(Reason::kRuntime);
  }
}

void KeepAuthorsChoice(Flow& flow) {
  ValueTable<bool> was_half(flow, false);
  flow.Forward(was_half, [&](Step& step) {
    const bool widens = step.Is({"Cast"}) && IsComputedIn(flow.to(), *step.node->input(0), flow);
    if (!widens && std::ranges::none_of(step.sources, [&](auto* it) { return was_half[it]; }))
      return;
    for (const Value* result : step.results) was_half[result] = true;
  });
  ValueTable<bool> will_be_half(flow, false);
  flow.Backward(will_be_half, [&](Step& step) {
    const auto is_between = [&](const Value* it) { return was_half[it] && will_be_half[it]; };
    if (std::ranges::any_of(step.results, is_between)) {
      step.Keep(Reason::kAuthorsChoice);
    } else if (CastTarget(*step.node) != flow.to()) {
      return;
    }
    for (const Value* source : step.sources) will_be_half[source] = true;
  });
}

absl::Status KeepHazards(Flow& flow, Target target, PassContext& context) {
  const Origins origins = FindOrigins(flow);
  KeepUnrunnable(flow);
  if (target == Target::kOrtCuda && flow.to() == DataType::kBfloat16) KeepWhatCudaLacks(flow);
  if (target != Target::kOrtCuda && flow.to() == DataType::kFloat16)
    KeepSlowAttention(flow, target, context.shapes);
  KeepQuantized(flow);
  KeepExact(flow, origins);
  const ValueTable<bool> is_statistic = KeepStatistics(flow, origins);
  KeepQuotients(flow, origins, is_statistic);
  MILL_RETURN_IF_ERROR(KeepExtremes(flow, target, context.resources));
  return KeepMeasuredExtremes(flow, target, context);
}

}  // namespace onnxmill::internal::precision
