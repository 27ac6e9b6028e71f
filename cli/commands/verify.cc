#include "api/jobs/verify.h"

#include "api/reports/files.h"
#include "api/reports/render.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status RunVerify(const Arguments& arguments, const Options& options) {
  const std::string& a = arguments.operands[0];
  const std::string& b = arguments.operands[1];
  MILL_ASSIGN_OR_RETURN(const Verification result, VerifyFiles(a, b, options));
  const absl::Status written = WriteReports(result, options.reports);
  MILL_RETURN_IF_ERROR(PrintResult(options.json ? VerificationToJson(result).ToString()
                                                : VerificationToText(result)));
  MILL_RETURN_IF_ERROR(written);
  if (result.verdict == Verdict::kMatch) return absl::OkStatus();
  return result.verdict == Verdict::kMismatch
             ? CheckFailure(b, " does not match ", a, ": ", result.reason)
             : ModelError(b, " could not be compared with ", a, ": ", result.reason);
}

}  // namespace

Command VerifyCommand() {
  return {{.name = "verify",
           .summary = "Run two models and compare their outputs",
           .operands_name = "MODELS",
           .operands_help = "A, the reference, and B, the model to judge by it; or two folders",
           .min_operands = 2,
           .max_operands = 2},
          RunVerify};
}

}  // namespace onnxmill::internal
