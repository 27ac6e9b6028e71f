#include "passes/quantize/quantize.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "passes/opset/convert.h"
#include "passes/quantize/compensation.h"
#include "passes/quantize/error_budget.h"
#include "passes/quantize/size_budget.h"
#include "passes/quantize/spectra.h"
#include "passes/selection.h"
#include "toolkit/base/log.h"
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

absl::Status NoteWeights(const QuantizeOptions& options, const std::vector<Weight>& weights,
                         PassContext& context) {
  for (const Weight& weight : weights) {
    Note note{.topic = "weights kept in float", .subject = weight.name};
    note.text = absl::StrCat(weight.label, ": ", weight.refusal);
    if (weight.refusal.empty()) {
      note.topic = "weights quantized";
      note.text = absl::StrCat(weight.label, ": ", weight.format,
                               weight.is_compensated ? ", compensated" : "");
    }
    if (weight.refusal.empty() && weight.quantized.codes && options.measure_errors) {
      MILL_ASSIGN_OR_RETURN(note.number, QuantizationError(weight.quantized, context.resources));
      absl::StrAppendFormat(&note.text, ", with a relative error of %.2g", *note.number);
    }
    context.notes.push_back(std::move(note));
  }
  return absl::OkStatus();
}

// Empty if that is under 1%.
std::string DescribeFloatShare(const std::vector<Weight>& weights) {
  std::map<std::string_view, int64_t> bytes_by_reason;
  int64_t all = 0, kept = 0;
  for (const Weight& weight : weights) {
    all += weight.tensor.byte_size();
    if (weight.refusal.empty()) continue;
    kept += weight.tensor.byte_size();
    bytes_by_reason[weight.refusal] += weight.tensor.byte_size();
  }
  if (100 * kept < all) return "";
  const auto main =
      std::ranges::max_element(bytes_by_reason, {}, [](const auto& it) { return it.second; });
  return absl::StrCat(100 * kept / all,
                      "% of the weights' bytes stayed in float; the main reason: ", main->first);
}

void NoteOutcome(const std::vector<Weight>& weights, int64_t quantized_operators,
                 PassContext& context) {
  const auto say = [&](const char* topic, std::string text) {
    context.notes.push_back({Note::Audience::kSummary, topic, "", std::move(text)});
  };
  if (quantized_operators > 0) {
    say("already quantized", absl::StrCat("the model is already quantized: its ",
                                          quantized_operators, " such nodes stay as they are"));
  }
  if (std::ranges::any_of(weights, [](const Weight& it) { return it.refusal.empty(); })) {
    if (std::string text = DescribeFloatShare(weights); !text.empty())
      say("share in float", std::move(text));
    return;
  }
  const auto largest = std::ranges::max_element(
      weights, {}, [](const Weight& weight) { return weight.tensor.byte_size(); });
  say("nothing quantized",
      largest == weights.end()
          ? "nothing was quantized: the model has no float matrices or filters"
          : absl::StrCat("nothing was quantized; the largest weight, '", largest->name,
                         "', stays in float because ", largest->refusal));
}

// Where every operator is quantized, one value that suits no grid can ruin the model.
void NoteError(RecordedOutputs& in_float, const Model& model, PassContext& context) {
  constexpr double kAlarming = 0.25;
  const absl::StatusOr<double> error = in_float.WorstError(model);
  if (!error.ok()) return;
  const std::string text =
      absl::StrFormat("on the first samples, the outputs have a relative error of %.2g", *error);
  context.notes.push_back({Note::Audience::kSummary, "error on the samples", "", text, *error});
  if (*error <= kAlarming) return;
  Log(LogLevel::kWarning,
      text + "; try --activation-bits 16, or let --verify name the step at fault and --exclude it");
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
