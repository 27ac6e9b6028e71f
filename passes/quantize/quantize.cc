#include "passes/quantize/quantize.h"

#include <algorithm>

#include "passes/opset/convert.h"
#include "passes/quantize/compensation.h"
#include "passes/quantize/error_budget.h"
#include "passes/quantize/notes.h"
#include "passes/quantize/size_budget.h"
#include "passes/quantize/spectra.h"
#include "passes/selection.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/pass/calibration.h"

namespace onnxmill::internal {
namespace {

std::vector<Weight*> WithoutRefusal(std::vector<Weight>& weights) {
  std::vector<Weight*> chosen;
  for (Weight& weight : weights) {
    if (weight.refusal.empty()) chosen.push_back(&weight);
  }
  return chosen;
}

// "float[768,768] of encoder.layer.0.attention.self.query".
std::string Label(const Weight& weight) {
  const std::vector<std::string> aliases = WeightAliases(*weight.initializer);
  return Describe(weight.tensor) + (aliases.size() > 1 ? " of " + aliases[1] : "");
}

absl::StatusOr<std::vector<Weight>> Choose(const Method& method, const QuantizeRequest& request,
                                           const Model& model, PassContext& context) {
  MILL_ASSIGN_OR_RETURN(const Selection excluded, Selection::Make(request.goal.exclude, model));
  const int64_t least = request.options.min_elements.value_or(method.default_min_elements());
  const auto is_excluded = [&](const WeightUse& use) { return excluded.Has(*use.node); };
  std::vector<Weight> weights = FindWeights(model);
  // A small constant that no method would take is no weight to the user.
  std::erase_if(weights, [&](const Weight& weight) {
    return (weight.Has(WeightUse::Kind::kOther) || weight.Has(WeightUse::Kind::kLayer)) &&
           (method.takes_all_constants() ||
            weight.tensor.element_count() < std::max(least, kDefaultMinElements));
  });
  for (Weight& weight : weights) weight.label = Label(weight);
  for (Weight* weight : WithoutRefusal(weights)) {
    if (excluded.Has(*weight->initializer) || std::ranges::any_of(weight->uses, is_excluded)) {
      weight->refusal = "--exclude names it";
    } else {
      weight->refusal = method.Refusal(*weight, context.shapes);
    }
    if (weight->refusal.empty() && weight->tensor.element_count() < least)
      weight->refusal = absl::StrCat("it has fewer than ", least, " elements (--min-elements)");
  }
  if (!method.takes_all_constants()) {
    RefuseSpectralWeights(model, weights);
    MILL_RETURN_IF_ERROR(RefuseTablesOfFactors(weights, context.resources));
  }
  MILL_RETURN_IF_ERROR(JoinTiedWeights(weights, context.resources));
  return weights;
}

int64_t LeastOpset(const Method& method, const std::vector<Weight*>& chosen,
                   ShapeAnalysis& shapes) {
  int64_t opset = 0;
  for (const Weight* weight : chosen) opset = std::max(opset, method.LeastOpset(*weight, shapes));
  return opset;
}

// A runtime may load an opset before it has that opset's DequantizeLinear. The model then goes back
// to the last opset that has one.
absl::StatusOr<int64_t> LowerOpsetToDequantize(Model& model, int64_t least, const Goal& goal,
                                               PassContext& context) {
  const int64_t from = model.opset();
  int64_t to = from;
  while (to >= least && !goal.target->kernels->HasOperator("DequantizeLinear", to)) --to;
  if (to == from || to < least) return 0;
  PassContext trial{context.resources, context.runtime};
  const bool lowers = !goal.opset && ConvertOpset(*Clone(model), to, trial).ok();
  const std::string outcome = lowers ? absl::StrCat("lowered from ", from, " to ", to, ", because ")
                                     : absl::StrCat("stays at ", from, ", though ");
  context.notes.push_back(
      {.audience = Note::Audience::kSummary,
       .topic = "opset",
       .text = absl::StrCat(outcome, goal.target->runtime, " has no DequantizeLinear at ", from)});
  return lowers ? ConvertOpset(model, to, context) : 0;
}

bool IsQuantizedOperator(const Node* node) {
  return HasTrait(*node, trait::kQuantized | trait::kQuantizesInput | trait::kBlockWeight) ||
         node->IsAnyOf({"ConvInteger", "DequantizeLinear", "DequantizePacked", "MatMulInteger"});
}

}  // namespace

absl::StatusOr<int64_t> Quantize(Method& method, const QuantizeRequest& request, Model& model,
                                 PassContext& context) {
  if (request.options.max_error && !context.calibration) {
    return UsageError("--max-error needs sample inputs to measure on; give --calibration DIR");
  }
  if (request.options.rounding == Rounding::kCompensated && !context.calibration) {
    return UsageError("--rounding compensated needs sample inputs; give --calibration DIR");
  }
  const int64_t quantized_operators =
      std::ranges::count_if(AllNodes(model.graph()), IsQuantizedOperator);
  MILL_ASSIGN_OR_RETURN(std::vector<Weight> weights, Choose(method, request, model, context));
  if (request.options.max_size) {
    MILL_RETURN_IF_ERROR(
        KeepInFloatIfAllFits(method, request, model, WithoutRefusal(weights), context));
  }
  const int64_t opset = LeastOpset(method, WithoutRefusal(weights), context.shapes);
  const std::string why =
      request.options.max_size ? "quantizing" : "quantizing to " + method.name();
  MILL_ASSIGN_OR_RETURN(int64_t conversions,
                        RequireOpset(model, opset, request.goal, why, context));
  if (!WithoutRefusal(weights).empty()) {
    MILL_ASSIGN_OR_RETURN(const int64_t lowered,
                          LowerOpsetToDequantize(model, opset, request.goal, context));
    conversions += lowered;
  }
  if (conversions > 0) {
    MILL_ASSIGN_OR_RETURN(weights, Choose(method, request, model, context));
  }
  std::unique_ptr<RecordedOutputs> in_float;
  if (method.takes_all_constants() && context.calibration) {
    const SampleRange few{0, std::min<int64_t>(context.calibration->sample_count(), 4)};
    MILL_ASSIGN_OR_RETURN(in_float, context.calibration->Record(model, few));
  }
  MILL_ASSIGN_OR_RETURN(const int64_t prepared,
                        method.Prepare(model, WithoutRefusal(weights), context));
  if (prepared > 0) {
    context.ClearShapes();
    MILL_ASSIGN_OR_RETURN(weights, Choose(method, request, model, context));
  }
  MILL_RETURN_IF_ERROR(method.Study(model, WithoutRefusal(weights), context));
  if (request.options.max_size) {
    MILL_RETURN_IF_ERROR(MeetSizeBudget(method, request, model, WithoutRefusal(weights), context));
  }
  if (request.options.max_error) {
    MILL_RETURN_IF_ERROR(MeetErrorBudget(method, request, model, WithoutRefusal(weights), context));
  } else if (request.Compensates(context)) {
    MILL_RETURN_IF_ERROR(Compensate(model, WithoutRefusal(weights), Compensation::kInSequence,
                                    context.calibration->all_samples(), context));
  }
  const std::vector<Weight*> chosen = WithoutRefusal(weights);
  MILL_RETURN_IF_ERROR(method.Apply(model, chosen));
  MILL_RETURN_IF_ERROR(SortNodes(model.graph()));
  MILL_RETURN_IF_ERROR(NoteWeights(request.options, weights, context));
  if (!weights.empty() || !in_float) NoteOutcome(weights, quantized_operators, context);
  if (in_float) NoteError(*in_float, model, context);
  return std::ssize(chosen) + conversions + prepared;
}

}  // namespace onnxmill::internal
