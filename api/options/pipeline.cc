#include <algorithm>

#include "absl/strings/str_join.h"
#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

std::string TargetNames(size_t first) {
  const auto append = [](std::string* out, const Target* target) { out->append(target->name); };
  return absl::StrJoin(AllTargets().begin() + first, AllTargets().end(), ", ", append);
}

std::string DescribeTargets() {
  return absl::StrCat(DefaultTarget().name, " (default: standard operators only), ",
                      TargetNames(1));
}

absl::Status ChooseTarget(Options& options, std::string_view name) {
  const auto found = std::ranges::find(AllTargets(), name, &Target::name);
  if (found == AllTargets().end()) return UsageError("'", name, "' is not one of ", TargetNames(0));
  options.passes.goal.target = *found;
  return absl::OkStatus();
}

}  // namespace

void AddPipelineFlags(FlagTable& table) {
  table.StartGroup("Passes");
  Flag& target = table.Add("target", "TARGET", DescribeTargets(), ChooseTarget);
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
