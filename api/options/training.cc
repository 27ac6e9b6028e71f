#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "api/options/table.h"
#include "passes/training/cluster_choices.h"

namespace onnxmill::internal {
namespace {

absl::Status SetPrefix(Options& o, std::string_view text) {
  if (text.find('/') != std::string_view::npos)
    return UsageError("'", text, "' has a slash; name the folder with -o");
  o.training.prefix = text;
  return absl::OkStatus();
}

absl::Status AddExtraOutput(Options& o, std::string_view text) {
  if (std::ranges::count(o.training.extra_outputs, text) > 0)
    return UsageError("'", text, "' is given twice");
  o.training.extra_outputs.emplace_back(text);
  return absl::OkStatus();
}

absl::Status SetRecompute(Options& o, std::string_view text) {
  RecomputeOptions& it = o.training.recompute;
  it = {.probe_level = it.probe_level, .keeps_boundaries = it.keeps_boundaries};
  o.training.has_recompute = true;
  it.layers = text == "layers";
  if (it.layers || text == "none") return absl::OkStatus();
  if (absl::EndsWithIgnoreCase(text, ".json")) return Store(ParsePath(text), it.file);
  if (absl::StrContains(text, ':')) return Store(ParseClusterChoices(text), it.clusters);
  if (!text.empty() && absl::ascii_isdigit(text[0])) return Store(ParseByteSize(text), it.budget);
  return UsageError("'", text,
                    "' is not layers, none, a size, CLUSTER:STRATEGY:COUNT or a .json file");
}

void SetProbe(Options& o, int index) {
  o.training.recompute.probe_level = index / 2;
  o.training.recompute.keeps_boundaries = index % 2 == 1;
}

absl::Status SetSize(Options& o, std::string_view text) {
  return StoreSizes(text, o.training.sizes);
}

}  // namespace

void AddTrainingFlags(FlagTable& table) {
  table.StartGroup("Training", {"train-artifacts"});
  table
      .Add("requires-grad", "REGEX",
           "Train the weights that match; the others are frozen (required)",
           [](Options& o, std::string_view text) {
             return Store(ParsePattern(text), o.training.requires_grad.emplace_back());
           })
      .repeatable = true;
  table
      .Add("frozen", "REGEX", "Freeze the weights that match, even where --requires-grad does too",
           [](Options& o, std::string_view text) {
             return Store(ParsePattern(text), o.training.frozen.emplace_back());
           })
      .repeatable = true;
  table.AddChoice("loss", "LOSS", "mse, l1, cross-entropy or bce-with-logits (required)",
                  {"mse", "l1", "cross-entropy", "bce-with-logits"},
                  [](Options& o, int index) { StoreChoice(index, o.training.loss.emplace()); });
  table.AddChoice("optimizer", "NAME", "adamw (default) or sgd", {"adamw", "sgd"},
                  [](Options& o, int index) { StoreChoice(index, o.training.optimizer); });
  table.Add("loss-input", "NAME", "The value that the loss judges (default: the first output)",
            [](Options& o, std::string_view text) {
              o.training.loss_input = text;
              return absl::OkStatus();
            });
  table.Add("extra-output", "NAME", "Also return this value, after the loss", AddExtraOutput)
      .repeatable = true;
  table.Add("recompute", "PLAN",
            "Save memory by recomputing: layers, a budget such as 1GiB, CLUSTER:STRATEGY:COUNT,... "
            "or a .json file of those; none only lists the clusters",
            SetRecompute);
  table.AddChoice("recompute-probe", "LEVEL:BOUNDARY",
                  "Which clusters to look for, as in ONNX Runtime (default: 1:0)",
                  {"0:0", "0:1", "1:0", "1:1"}, SetProbe);
  table.Add("dim", "NAME=SIZE", "Estimate memory at this size; the models stay dynamic", SetSize)
      .repeatable = true;
  table.Add("prefix", "TEXT", "Start the name of each file with this", SetPrefix);
  table.AddSwitch("nominal-checkpoint", "Also write a checkpoint without values",
                  [](Options& o) -> bool& { return o.training.nominal_checkpoint; });
  table.AddSwitch("portable", "Also write gradient_model.onnx, which any ONNX Runtime runs",
                  [](Options& o) -> bool& { return o.training.portable; });

  table.StartGroup("Editing", {"optimize", "convert"});
  table.Add("checkpoint", "FILE", "First take the weights from this training checkpoint",
            [](Options& o, std::string_view text) { return Store(ParsePath(text), o.checkpoint); });
}

}  // namespace onnxmill::internal
