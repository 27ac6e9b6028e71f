#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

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
  return StoreSizes(text, o.check.verify.dims);
}

absl::Status SetShare(std::string_view text, std::optional<double>& share) {
  MILL_RETURN_IF_ERROR(Store(ParseAmount(text), share));
  return *share <= 1 ? absl::OkStatus() : UsageError("'", text, "' is not between 0 and 1");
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
           [](Options& o, std::string_view text) {
             return Store(ParseMemorySize(text), o.check.runtime.run_memory);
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
}

}  // namespace

void AddCheckFlags(FlagTable& table) {
  AddRuntimeFlags(table);
  AddVerifyFlags(table);
}

}  // namespace onnxmill::internal
