#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

FlagTable::Setter ReportSetter(std::vector<std::string_view> endings) {
  return [endings = std::move(endings)](Options& o, std::string_view path) {
    const auto fits = [&](std::string_view ending) {
      return absl::EndsWithIgnoreCase(path, ending);
    };
    if (std::ranges::none_of(endings, fits))
      return UsageError("'", path, "' ends in none of ", absl::StrJoin(endings, ", "));
    o.reports.emplace_back(path);
    return absl::OkStatus();
  };
}

void AddPolicyFlag(FlagTable& table) {
  Flag& flag = table.AddChoice(
      "verify", "HOW",
      "Save only a result that matches the input; =rollback drops a pass that goes wrong; "
      "=off is for `zoo`, which verifies by default",
      {"off", "strict", "rollback"},
      [](Options& o, int index) { StoreChoice(index, o.check.policy.emplace()); });
  flag.implicit_value = "strict";
  flag.set = [set = flag.set](Options& o, std::string_view text) {
    return set(o, text == "false" ? "off" : text);
  };
}

absl::Status SetDims(Options& o, std::string_view text) {
  for (const std::string& item : ParseList(text))
    MILL_RETURN_IF_ERROR(StoreSize(item, o.check.verify.dims));
  return absl::OkStatus();
}

absl::Status SetShare(std::string_view text, std::optional<double>& share) {
  MILL_RETURN_IF_ERROR(Store(ParseAmount(text), share));
  return *share <= 1 ? absl::OkStatus() : UsageError("'", text, "' is not between 0 and 1");
}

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

void AddRuntimeFlags(FlagTable& table) {
  table.StartGroup("Running the model");
  table.Add("calibration", "DIR", "Sample inputs: .npz or .npy files, or test_data_set_N folders",
            [](Options& o, std::string_view text) {
              return Store(ParsePath(text), o.check.calibration);
            });

  table.StartGroup("Running the model", {"optimize", "convert", "verify", "zoo"});
  table
      .Add("run-memory", "SIZE", "Memory for running a model, which is cut to fit (default: 2GiB)",
           [](Options& o, std::string_view text) -> absl::Status {
             MILL_RETURN_IF_ERROR(Store(ParseByteSize(text), o.check.runtime.run_memory));
             return o.check.runtime.run_memory >= 1'000'000
                        ? absl::OkStatus()
                        : UsageError("'", text, "' is less than 1MiB");
           })
      .from_environment = true;

  table.StartGroup("Running the model", {"optimize", "convert", "verify", "zoo", "profile"});
  table
      .Add("runtime-lib", "PATH", "Use this libonnxruntime.so in place of onnxmill's own",
           [](Options& o, std::string_view text) {
             return Store(ParsePath(text), o.check.runtime.library);
           })
      .from_environment = true;
  table
      .Add("custom-ops", "LIB", "Load this library of ONNX Runtime operators",
           [](Options& o, std::string_view text) {
             return Store(ParsePath(text), o.check.runtime.custom_ops.emplace_back());
           })
      .repeatable = true;
}

void AddVerifyFlags(FlagTable& table) {
  table.StartGroup("Verification");
  AddPolicyFlag(table);

  table.StartGroup("Verification", {"optimize", "convert", "verify", "zoo"});
  table
      .Add("data", "DIR", "Run on these: .npz or .npy files, or test_data_set_N folders",
           [](Options& o, std::string_view text) {
             return Store(ParsePath(text), o.check.verify.data);
           })
      .commands.emplace_back("profile");
  table.Add("tolerance", "E",
            "The relative L2 error that an output may have (default: by precision)",
            [](Options& o, std::string_view text) {
              return Store(ParseAmount(text), o.check.verify.tolerance);
            });
  table.Add("abs-tolerance", "E", "Also accept an output with no element off by more than this",
            [](Options& o, std::string_view text) {
              return Store(ParseAmount(text), o.check.verify.absolute_tolerance);
            });
  table.Add(
      "min-top1", "SHARE", "The share of the rows of logits that must pick the same class",
      [](Options& o, std::string_view text) { return SetShare(text, o.check.verify.min_top1); });
  table.Add("max-kl", "D", "The mean KL divergence that the rows of logits may have",
            [](Options& o, std::string_view text) {
              return Store(ParseAmount(text), o.check.verify.max_kl);
            });
  table.Add(
      "min-cosine", "C", "The cosine that each row of embeddings must keep",
      [](Options& o, std::string_view text) { return SetShare(text, o.check.verify.min_cosine); });
  table
      .Add("seed", "N", "For the generated inputs (default: 0)",
           [](Options& o, std::string_view text) {
             return Store(ParseInteger(text, 0), o.check.verify.seed);
           })
      .commands.emplace_back("profile");

  table.StartGroup("Verification", {"optimize", "convert"});
  table.AddSwitch("latency", "Also time the model and its result in ONNX Runtime",
                  [](Options& o) -> bool& { return o.check.latency; });

  table.StartGroup("Verification", {"verify", "profile"});
  table.Add("dim", "NAME=SIZE", "Give this dimension of the inputs one size", SetDims).repeatable =
      true;
  table.StartGroup("Verification", {"verify"});
  table.Add("report", "FILE", "Write a report: .json or .md", ReportSetter({".json", ".md"}))
      .repeatable = true;
  table.StartGroup("Reports", {"diff", "profile"});
  table.Add("report", "FILE", "Write a report: .json or .html", ReportSetter({".json", ".html"}))
      .repeatable = true;
}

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

}  // namespace

void AddCheckFlags(FlagTable& table) {
  AddRuntimeFlags(table);
  AddVerifyFlags(table);
  AddZooFlags(table);
  table.StartGroup("Reports and cache");
  table
      .Add("report", "FILE", "Write a report: .json, .md, .html or .xml (JUnit)",
           ReportSetter({".json", ".md", ".html", ".xml"}))
      .repeatable = true;
  table
      .Add("cache-dir", "DIR", "Skip a model whose contents, options and onnxmill are unchanged",
           [](Options& o, std::string_view text) {
             return Store(ParsePath(text), o.check.cache_dir);
           })
      .from_environment = true;
}

}  // namespace onnxmill::internal
