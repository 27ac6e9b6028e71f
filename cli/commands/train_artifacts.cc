#include "api/jobs/training/artifacts.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status RunTrainArtifacts(const Arguments& arguments, const Options& options) {
  MILL_RETURN_IF_ERROR(ValidateTrainingOptions(options.training));
  MILL_ASSIGN_OR_RETURN(LoadedModel loaded, LoadModel(arguments.operands[0]));
  MILL_ASSIGN_OR_RETURN(const TrainingReport report,
                        WriteTrainingArtifacts(std::move(loaded), arguments.output, options));
  PrintWarnings(report.warnings);
  return PrintResult(options.json ? TrainingReportToJson(report).ToString()
                                  : TrainingReportToText(report));
}

}  // namespace

Command TrainArtifactsCommand() {
  return {{.name = "train-artifacts",
           .summary = "Make the files for ONNX Runtime's on-device training",
           .operands_name = "IN",
           .operands_help = "The inference model, in float32 and not fused",
           .min_operands = 1,
           .max_operands = 1,
           .output_help = "The folder to write to; it is made if need be"},
          RunTrainArtifacts};
}

}  // namespace onnxmill::internal
