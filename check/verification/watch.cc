#include "check/verification/watch.h"

#include "check/running/probe.h"
#include "check/running/runnable.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

absl::StatusOr<Outputs> Watch(const Model& model, const std::vector<std::string>& names,
                              const Sample& sample, bool for_gpu, OnnxRuntime& runtime) {
  const Probe probe = MakeProbe(model, names);
  MILL_ASSIGN_OR_RETURN(const Runnable runnable, OpenRunnable(*probe.model, for_gpu, runtime));
  MILL_ASSIGN_OR_RETURN(const auto feeds, FeedsFor(*runnable.model, sample));
  MILL_ASSIGN_OR_RETURN(Outputs seen, runnable.session->RunAny(feeds));
  Outputs all(names.size());
  for (size_t i = 0; i < seen.size(); ++i) all[probe.indices[i]] = std::move(seen[i]);
  return all;
}

}  // namespace onnxmill::internal
