#include "passes/precision/notes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "passes/precision/placement.h"
#include "toolkit/base/text.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal::precision {
namespace {

std::string Explain(Reason reason, const Flow& flow, std::string_view runtime) {
  const std::string_view to = TypeName(flow.to());
  switch (reason) {
    case Reason::kInterface:
      return "it shares its type with an input or output of the model; see --convert-io";
    case Reason::kExcluded:
      return "excluded";
    case Reason::kUnknown:
      return "its operator or the type of an operand is unknown";
    case Reason::kQuantized:
      return "it is part of a quantized operator";
    case Reason::kExact:
      return "it computes positions, sizes, indices or angles";
    case Reason::kQuotient:
      return "it leads into a quotient, a phase or a spectrum, where the smallest values count too";
    case Reason::kNoSuchForm:
      return absl::StrCat("it has no ", to, " form at opset ", flow.model().opset());
    case Reason::kRuntime:
      return absl::StrCat(runtime, " can't run it in ", to);
    case Reason::kConstantRange:
      return absl::StrCat("it reads a constant out of the range of ", to);
    case Reason::kValueRange:
      return absl::StrCat("a mask or a constant can take its values out of the range of ", to);
    case Reason::kMeasuredRange:
      return absl::StrCat("the calibration samples take it out of the safe range of ", to);
    case Reason::kStatistics:
      return "it is part of a norm, or of another quotient of squares, sums or exponentials";
    case Reason::kCounts:
      return absl::StrCat("it reads integers that ", to, " may not hold");
    case Reason::kAuthorsChoice:
      return absl::StrCat("the model already casts from ", to, " before it and back after it");
    case Reason::kFewerCasts:
      return "its neighbours stay too, and converting it would add casts";
    case Reason::kNotAllowed:
    case Reason::kNone:
      break;
  }
  return "";
}

std::string Topic(const Flow& flow) {
  if (flow.from() == DataType::kFloat) return "kept in fp32";
  return flow.from() == DataType::kFloat16 ? "kept in fp16" : "kept in bf16";
}

void NoteInterface(const Flow& flow, const Step& step, std::string_view runtime,
                   std::vector<Note>& notes) {
  if (step.kept == Reason::kInterface) return;
  const Value* value = step.writes.empty() ? step.sources[0] : step.writes[0];
  // NoteWeights sums these up.
  if (value->is_input() && value->initializer()) return;
  notes.push_back(
      {Note::Audience::kSummary, Topic(flow), value->name(),
       absl::StrCat("keeps its type despite --convert-io: ", Explain(step.kept, flow, runtime))});
}

void NoteWeights(const Flow& flow, std::string_view runtime, std::vector<Note>& notes) {
  int64_t default_bytes = 0;
  for (const Graph* graph : AllGraphs(flow.model().graph())) {
    for (const Value* value : graph->initializers()) {
      if (!flow.Holds(value)) continue;
      const Step* writer = flow.Writer(*value);
      if (writer && writer->kept != Reason::kNone && value->initializer())
        default_bytes += value->initializer()->tensor.byte_size();
      if (!IsWeight(*value)) continue;
      Reason reason = Reason::kNone;
      for (const Use& use : value->uses()) {
        if (const Step* reader = flow.Reader(use)) reason = std::min(reason, reader->kept);
      }
      const bool is_unfit = flow.extreme_constants.contains(value) && reason != Reason::kNone;
      if (!is_unfit && reason >= Reason::kNoSuchForm) continue;
      notes.push_back({Note::Audience::kReport, "weights " + Topic(flow), value->name(),
                       is_unfit ? absl::StrCat("out of the range of ", TypeName(flow.to()))
                                : absl::StrCat("a node that reads it stays: ",
                                               Explain(reason, flow, runtime))});
    }
  }
  if (default_bytes == 0) return;
  notes.push_back(
      {Note::Audience::kSummary, "weights " + Topic(flow), "",
       absl::StrCat(
           FormatByteSize(default_bytes),
           " of initializers keep their type because they are also inputs of "
           "the model; export it with its weights as plain initializers to convert them")});
}

}  // namespace

void NoteWhatIsKept(const Flow& flow, std::string_view runtime, std::vector<Note>& notes) {
  absl::flat_hash_set<const Node*> noted;
  for (const Step& step : flow.steps()) {
    if (step.kept == Reason::kNone || (step.reads.empty() && step.writes.empty())) continue;
    if (step.kind == Step::Kind::kInterface) {
      NoteInterface(flow, step, runtime, notes);
    } else if (!IsUpcast(flow, step) && noted.insert(step.node).second) {
      notes.push_back({Note::Audience::kReport, Topic(flow), Describe(*step.node),
                       Explain(step.kept, flow, runtime)});
    }
  }
  NoteWeights(flow, runtime, notes);
}

}  // namespace onnxmill::internal::precision
