#include "absl/strings/str_split.h"
#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

absl::Status SetShard(Options& o, std::string_view text) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  const int64_t count = ParseInteger(parts.second, 1, INT32_MAX).value_or(0);
  const int64_t number = ParseInteger(parts.first, 1, count).value_or(0);
  if (number == 0) return UsageError("'", text, "' is not I/N with I from 1 to N");
  o.check.zoo.shard_index = static_cast<int>(number - 1);
  o.check.zoo.shard_count = static_cast<int>(count);
  return absl::OkStatus();
}

}  // namespace

void AddZooFlags(FlagTable& table) {
  table.StartGroup("Zoo", {"zoo"});
  table.Add("filter", "REGEX", "Take only the models whose name matches",
            [](Options& o, std::string_view text) {
              return Store(ParsePattern(text), o.check.zoo.filter);
            });
  table.Add("jobs", "N", "Models to work on at once (default: 1)",
            [](Options& o, std::string_view text) {
              return Store(ParseInteger(text, 1, 512), o.check.zoo.jobs);
            });
  table.Add("timeout", "SECONDS", "For each model (default: 1800; 0 for none)",
            [](Options& o, std::string_view text) {
              return Store(ParseAmount(text), o.check.zoo.timeout_seconds);
            });
  table.Add("memory-limit", "SIZE",
            "For each model (default: the usable memory, divided by --jobs)",
            [](Options& o, std::string_view text) {
              return Store(ParseByteSize(text), o.check.zoo.memory_limit);
            });
  table.AddSwitch("latency", "Also time each model and its result in ONNX Runtime",
                  [](Options& o) -> bool& { return o.check.zoo.latency; });
  table.Add("baseline", "FILE", "Fail on a regression against this, or on a model gone missing",
            [](Options& o, std::string_view text) {
              return Store(ParsePath(text), o.check.zoo.baseline);
            });
  table.AddSwitch("update-baseline", "Write this run's results to that file",
                  [](Options& o) -> bool& { return o.check.zoo.update_baseline; });
  table.Add("shard", "I/N", "Take only the I-th of N shares of the models, from 1", SetShard);
  table.AddSwitch("merge", "Run nothing: the sources are the JSON reports of all the shards",
                  [](Options& o) -> bool& { return o.check.zoo.merge; });
}

}  // namespace onnxmill::internal
