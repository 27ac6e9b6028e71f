// `optimize` and `convert`.

#include "api/transform.h"

#include "api/report/render.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill {
namespace {

template <Job job>
absl::Status Run(const Arguments& arguments, const Options& options) {
  MILL_ASSIGN_OR_RETURN(const Report report,
                        TransformFile(job, arguments.operands[0], arguments.output, options));
  PrintWarnings(report.warnings);
  return PrintResult(options.json ? ReportToJson(report).ToString() : ReportToText(report));
}

CommandSyntax Syntax(std::string name, std::string summary) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .operands_name = "IN",
          .operands_help = "An .onnx or .onnxtxt file",
          .min_operands = 1,
          .max_operands = 1,
          .output_help = "The file to write; its folder is made if need be"};
}

}  // namespace

Command OptimizeCommand() {
  return {Syntax("optimize", "Simplify and fuse; optionally lower the precision; save"),
          Run<Job::kOptimize>};
}

Command ConvertCommand() {
  return {Syntax("convert", "Change only what is asked: layout, opset, precision, format"),
          Run<Job::kConvert>};
}

}  // namespace onnxmill
