#pragma once

#include <optional>
#include <string>
#include <vector>

namespace onnxmill::internal {

enum class Loss { kMse, kL1, kCrossEntropy, kBceWithLogits };
enum class Optimizer { kAdamW, kSgd };

struct TrainingOptions {
  // Valid RE2 patterns. A weight that both lists match is frozen.
  std::vector<std::string> requires_grad;
  std::vector<std::string> frozen;
  std::optional<Loss> loss;
  Optimizer optimizer = Optimizer::kAdamW;
  std::string loss_input;  // Empty for the model's first output.
  std::vector<std::string> extra_outputs;

  std::string prefix;
  bool nominal_checkpoint = false;
  bool portable = false;
};

}  // namespace onnxmill::internal
