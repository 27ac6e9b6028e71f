// Runs many jobs in one process, since starting the command costs more than a tiny model does.
// Each line of stdin is a job, in fields separated by tabs: `optimize` or `convert`, the input, the
// output, and any flags as name=value. The answer is a line: "ok", "refused" or "failed", a tab,
// and then the passes that changed the model or the error.

#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "api/jobs/transform.h"
#include "api/options/flags.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

absl::StatusOr<std::string> RunJob(const std::vector<std::string>& fields) {
  if (fields.size() < 3) return UsageError("a job needs a command, an input and an output");
  std::vector<Setting> settings = {{"threads", "1"}};
  for (size_t i = 3; i < fields.size(); ++i)
    settings.push_back(absl::StrSplit(fields[i], absl::MaxSplits('=', 1)));
  Options options;
  MILL_RETURN_IF_ERROR(ApplySettings(fields[0], settings, options));
  const Job job = fields[0] == "convert" ? Job::kConvert : Job::kOptimize;
  MILL_ASSIGN_OR_RETURN(const Report report, TransformFile(job, fields[1], fields[2], options));
  std::string active;
  for (const PassStatistics& pass : report.passes) {
    if (pass.changes > 0) absl::StrAppend(&active, pass.name, " ");
  }
  return active;
}

std::string Answer(const absl::StatusOr<std::string>& result) {
  if (result.ok()) return "ok\t" + *result;
  return absl::StrCat(absl::IsFailedPrecondition(result.status()) ? "refused" : "failed", "\t",
                      Printable(result.status().message()));
}

}  // namespace
}  // namespace onnxmill::internal

int main() {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << onnxmill::internal::Answer(onnxmill::internal::RunJob(absl::StrSplit(line, '\t')))
              << '\n'
              << std::flush;
}
