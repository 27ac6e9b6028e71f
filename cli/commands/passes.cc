#include "absl/strings/str_join.h"
#include "api/reports/json.h"
#include "api/reports/table.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "passes/registry.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

std::string ToText(const Registry& registry) {
  Table passes{"ll", {{"PASS", ""}}};
  for (const Pass& pass : registry.passes) passes.rows.push_back({pass.name, pass.summary});
  std::string text = TableToText(passes);
  for (const NamedPipeline& named : registry.pipelines) {
    absl::StrAppend(&text, "\nPIPELINE ", named.name, ": ", named.summary, "\n");
    for (const Stage& stage : named.pipeline) {
      absl::StrAppend(&text,
                      stage.repeat ? "  repeat: " : "  once:   ", absl::StrJoin(stage.passes, ", "),
                      "\n");
    }
  }
  return text;
}

Json ToJson(const Registry& registry) {
  Json passes = Json::Array();
  for (const Pass& pass : registry.passes)
    passes.Push(Json::Object().Set("name", pass.name).Set("summary", pass.summary));
  Json pipelines = Json::Array();
  for (const NamedPipeline& named : registry.pipelines) {
    Json stages = Json::Array();
    for (const Stage& stage : named.pipeline) {
      Json names = Json::Array();
      for (const std::string& name : stage.passes) names.Push(name);
      stages.Push(Json::Object().Set("passes", std::move(names)).Set("repeat", stage.repeat));
    }
    pipelines.Push(Json::Object()
                       .Set("name", named.name)
                       .Set("summary", named.summary)
                       .Set("stages", std::move(stages)));
  }
  return Json::Object().Set("passes", std::move(passes)).Set("pipelines", std::move(pipelines));
}

absl::Status ListPasses(const Arguments&, const Options& options) {
  MILL_ASSIGN_OR_RETURN(const Registry registry, MakeRegistry(Job::kOptimize, options.passes));
  return PrintResult(options.json ? ToJson(registry).ToString() : ToText(registry));
}

}  // namespace

Command PassesCommand() {
  return {{.name = "passes", .summary = "List passes and pipelines"}, ListPasses};
}

}  // namespace onnxmill::internal
