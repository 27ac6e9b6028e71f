#include "passes/quantize/notes.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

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

}  // namespace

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

}  // namespace onnxmill::internal
