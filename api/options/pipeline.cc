#include "absl/strings/str_join.h"
#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

Flag& AddTargetFlag(FlagTable& table) {
  std::vector<std::string> names;
  for (const Target* target : AllTargets()) names.push_back(target->name);
  const std::string help = absl::StrCat(names[0], " (default: standard operators only), ",
                                        absl::StrJoin(names.begin() + 1, names.end(), ", "));
  return table.AddChoice("target", "TARGET", help, names,
                         [](Options& o, int index) { o.passes.goal.target = AllTargets()[index]; });
}

}  // namespace

void AddPipelineFlags(FlagTable& table) {
  table.StartGroup("Passes");
  Flag& target = AddTargetFlag(table);
  target.commands.insert(target.commands.end(), {"inspect", "passes"});
  target.from_environment = true;
  table.Add("opset", "N", "Convert to this opset", [](Options& o, std::string_view text) {
    return Store(ParseInteger(text, 1), o.passes.goal.opset);
  });
  table
      .Add("passes", "LIST", "Run these passes and pipelines in place of the usual ones",
           [](Options& o, std::string_view text) {
             o.passes.passes = ParseList(text);
             return absl::OkStatus();
           })
      .from_environment = true;
  Flag& skip = table.Add("skip", "REGEX", "Leave out the passes that match",
                         [](Options& o, std::string_view text) {
                           return Store(ParsePattern(text), o.passes.skip.emplace_back());
                         });
  skip.repeatable = skip.from_environment = true;
  table
      .Add("exclude", "REGEX", "Keep the nodes and weights that match at full precision",
           [](Options& o, std::string_view text) {
             return Store(ParsePattern(text), o.passes.goal.exclude.emplace_back());
           })
      .repeatable = true;
}

}  // namespace onnxmill::internal
