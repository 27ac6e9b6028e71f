#include <algorithm>
#include <cmath>

#include "passes/precision/hazards.h"
#include "passes/precision/safe_range.h"
#include "toolkit/base/status.h"
#include "toolkit/pass/calibration.h"
#include "toolkit/tensor/contents.h"

namespace onnxmill::internal::precision {
namespace {

bool IsInLoop(const Value& value) {
  for (const Node* owner = value.graph().owner(); owner; owner = owner->graph().owner()) {
    if (!owner->Is("If")) return true;
  }
  return false;
}

// The largest finite magnitude of each value over all samples; 0 where it was not seen.
absl::StatusOr<ValueTable<double>> Measure(const Flow& flow, PassContext& context) {
  std::vector<const Value*> values;
  int64_t unseen = 0;
  for (const Step& step : flow.steps()) {
    for (const Value* value : step.writes) {
      if (IsInLoop(*value)) {
        ++unseen;
      } else if (!flow.IsContainer(value) && !value->initializer()) {
        values.push_back(value);
      }
    }
  }
  if (unseen > 0) {
    context.notes.push_back(
        {Note::Audience::kSummary, "calibration", "",
         absl::StrCat("calibration can't see into loops: the ranges of ", unseen,
                      " values were estimated from the model's constants alone")});
  }
  ValueTable<double> magnitudes(flow, 0);
  if (values.empty()) return magnitudes;
  MILL_RETURN_IF_ERROR(context.calibration->Observe(
      flow.model(), values, [&](int64_t, size_t index, const Tensor& tensor) -> absl::Status {
        MILL_ASSIGN_OR_RETURN(const kernels::Range range, ValueRange(tensor, context.resources));
        double& magnitude = magnitudes[values[index]];
        magnitude = std::max<double>(magnitude, range.magnitude());
        return absl::OkStatus();
      }));
  return magnitudes;
}

}  // namespace

absl::Status KeepMeasuredExtremes(Flow& flow, PassContext& context) {
  // bfloat16 has the range of float32.
  if (!context.calibration || flow.to() != DataType::kFloat16) return absl::OkStatus();
  MILL_ASSIGN_OR_RETURN(const ValueTable<double> magnitudes, Measure(flow, context));
  const SafeRange safe(flow.to());
  for (Step& step : flow.steps()) {
    for (const Use& use : step.reads) {
      if (safe.IsExtreme(magnitudes[use.node->input(use.index)]))
        KeepReader(flow, step, use, Reason::kMeasuredRange);
    }
    for (const Value* value : step.writes) {
      if (safe.IsExtreme(magnitudes[value])) step.Keep(Reason::kMeasuredRange);
    }
    // Not every runtime squares the input of a fused norm in float32, as it should.
    if (step.role == Role::kNormalizes && !step.Is({"BatchNormalization"}) &&
        safe.Exceeds(std::pow(magnitudes[step.node->input(0)], 2))) {
      step.Keep(Reason::kMeasuredRange);
    }
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal::precision
