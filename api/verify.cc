#include "api/verify.h"

#include "api/report/files.h"
#include "check/verifier.h"
#include "io/load.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

absl::StatusOr<Verification> VerifyFiles(const std::string& a, const std::string& b,
                                         const Options& options) {
  Resources resources(options.limits);
  OnnxRuntime runtime(options.check.runtime, options.temp_dir, resources);
  MILL_ASSIGN_OR_RETURN(const LoadedModel reference, LoadModel(a));
  MILL_ASSIGN_OR_RETURN(const LoadedModel candidate, LoadModel(b));
  if (options.progress) options.progress("running A", 0, 0);
  const Verifier::Setup setup{
      .options = options.check.verify, .reference_name = a, .candidate_name = b};
  MILL_ASSIGN_OR_RETURN(const auto verifier,
                        Verifier::Make(*reference.model, *candidate.model, setup, runtime));
  if (options.progress) options.progress("running B", 0, 0);
  MILL_ASSIGN_OR_RETURN(Verification verification, verifier->Judge({*candidate.model, b}));
  MILL_RETURN_IF_ERROR(WriteReports(verification, options.reports));
  return verification;
}

}  // namespace onnxmill::internal
