#include "check/verification/blame.h"

#include "check/verification/divergence.h"
#include "check/verification/reproducer.h"
#include "io/file_system.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

absl::StatusOr<Blame> FindCulprit(const std::vector<Snapshot>& history, const Verification& failure,
                                  const std::string& reproducer_folder, Verifier& verifier,
                                  OnnxRuntime& runtime) {
  // Each snapshot is held to the tolerance of its own precision. The saved file comes last.
  const bool check_load = failure.loads == false;
  int64_t right = -1;
  int64_t wrong = std::ssize(history);
  Verification earliest = failure;
  while (wrong - right > 1) {
    const int64_t middle = (right + wrong) / 2;
    MILL_ASSIGN_OR_RETURN(Verification verification,
                          verifier.Judge({*history[middle].model, "", check_load}));
    if (!verification.is_traceable) {
      right = middle;
    } else {
      wrong = middle;
      earliest = std::move(verification);
    }
  }
  if (wrong == std::ssize(history)) return Blame{.reason = failure.reason};

  Blame blame{.pass = history[wrong].pass, .reason = earliest.reason};
  if (verifier.samples().empty()) return blame;
  const Model& before = right < 0 ? verifier.reference() : *history[right].model;
  const Model& after = *history[wrong].model;
  const Sample& sample = verifier.samples()[earliest.failed_sample.value_or(0)];
  Divergence divergence;
  if (earliest.failed_sample) {
    MILL_ASSIGN_OR_RETURN(divergence, FindDivergence(before, after, sample, earliest.tolerance,
                                                     verifier.for_gpu(), runtime));
  }
  blame.tensor = divergence.tensor;
  if (reproducer_folder.empty()) return blame;
  const std::string folder = JoinPath(reproducer_folder, blame.pass);
  absl::Status written =
      WriteReproducer({before, after, sample, divergence, blame, earliest.tolerance,
                       verifier.for_gpu(), earliest.failed_sample.has_value()},
                      folder, runtime);
  if (absl::IsCancelled(written)) return written;
  if (written.ok()) blame.reproducer = folder;
  if (!written.ok()) Log(LogLevel::kWarning, absl::StrCat("no reproducer: ", written.message()));
  return blame;
}

}  // namespace onnxmill::internal
