#include "api/options/table.h"

namespace onnxmill::internal {

void AddPipelineFlags(FlagTable& table) {
  table.StartGroup("Passes");
  Flag& target =
      table.Add("target", "TARGET", "onnx (default: standard operators only), ort-cpu or ort-cuda",
                [](Options& o, std::string_view text) {
                  return StoreChoice(text, {"onnx", "ort-cpu", "ort-cuda"}, o.passes.goal.target);
                });
  target.commands.emplace_back("passes");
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
