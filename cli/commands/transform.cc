// `optimize` and `convert`.

#include "api/jobs/transform.h"

#include <climits>

#include "api/jobs/folder/folder.h"
#include "api/reports/render.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status RunBatch(Job job, const Arguments& arguments, const Options& options) {
  MILL_ASSIGN_OR_RETURN(const BatchReport report,
                        TransformBatch(job, arguments.operands, arguments.output, options));
  for (const Report& model : report.models) PrintWarnings(model.warnings);
  PrintWarnings(report.warnings);
  MILL_RETURN_IF_ERROR(
      PrintResult(options.json ? BatchReportToJson(report).ToString() : BatchReportToText(report)));
  if (report.failures.empty()) return absl::OkStatus();
  // The caller reports the last one.
  for (size_t i = 0; i + 1 < report.failures.size(); ++i) {
    Log(LogLevel::kError, report.failures[i].message());
  }
  return report.failures.back();
}

template <Job job>
absl::Status RunTransform(const Arguments& arguments, const Options& options) {
  if (IsBatch(arguments.operands, options)) return RunBatch(job, arguments, options);
  Report report;
  absl::Status status =
      TransformFile(job, arguments.operands[0], arguments.output, options, report);
  if (!status.ok() && report.saved.files.empty()) return status;
  PrintWarnings(report.warnings);
  status.Update(PrintResult(options.json ? ReportToJson(report).ToString() : ReportToText(report)));
  return status;
}

CommandSyntax Syntax(std::string name, std::string summary) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .operands_name = "IN",
      .operands_help =
          "An .onnx or .onnxtxt file, a folder of models, or several with --share-weights",
      .min_operands = 1,
      .max_operands = INT_MAX,
      .output_help = "The file to write, or the folder for several; folders are made if need be"};
}

}  // namespace

Command OptimizeCommand() {
  return {Syntax("optimize", "Simplify and fuse; optionally lower the precision; save"),
          RunTransform<Job::kOptimize>};
}

Command ConvertCommand() {
  return {Syntax("convert", "Change only what is asked: layout, opset, precision, format"),
          RunTransform<Job::kConvert>};
}

}  // namespace onnxmill::internal
