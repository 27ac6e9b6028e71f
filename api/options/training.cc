#include <algorithm>

#include "api/options/table.h"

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
  table.Add("loss", "LOSS", "mse, l1, cross-entropy or bce-with-logits (required)",
            [](Options& o, std::string_view text) {
              return StoreChoice(text, {"mse", "l1", "cross-entropy", "bce-with-logits"},
                                 o.training.loss.emplace());
            });
  table.Add("optimizer", "NAME", "adamw (default) or sgd", [](Options& o, std::string_view text) {
    return StoreChoice(text, {"adamw", "sgd"}, o.training.optimizer);
  });
  table.Add("loss-input", "NAME", "The value that the loss judges (default: the first output)",
            [](Options& o, std::string_view text) {
              o.training.loss_input = text;
              return absl::OkStatus();
            });
  table.Add("extra-output", "NAME", "Also return this value, after the loss", AddExtraOutput)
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
