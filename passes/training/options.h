#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace onnxmill::internal {

enum class Loss { kMse, kL1, kCrossEntropy, kBceWithLogits };
enum class Optimizer { kAdamW, kSgd };

// One entry of a plan of ONNX Runtime's memory optimizer, such as "Div+Erf+:1:-1".
struct ClusterChoice {
  enum class Strategy { kOff, kRecompute, kCompromise };

  std::string cluster;
  Strategy strategy = Strategy::kOff;
  int64_t count = -1;  // The earliest so many; -1 for all.
};

struct RecomputeOptions {
  // At most one of these four is set. With none, the candidates are only listed.
  bool layers = false;
  std::vector<ClusterChoice> clusters;
  std::string file;  // It holds the clusters, and whoever runs the passes must read it.
  std::optional<int64_t> budget;

  // Level 0 leaves MatMul, Softmax and the layer norms out of clusters.
  int probe_level = 1;
  bool keeps_boundaries = false;
};

struct TrainingOptions {
  // Valid RE2 patterns. A weight that both lists match is frozen.
  std::vector<std::string> requires_grad;
  std::vector<std::string> frozen;
  std::optional<Loss> loss;
  Optimizer optimizer = Optimizer::kAdamW;
  std::string loss_input;  // Empty for the model's first output.
  std::vector<std::string> extra_outputs;

  bool has_recompute = false;
  RecomputeOptions recompute;
  // By the names of the inputs' dimensions. They serve estimates, and fix no shape.
  std::map<std::string, int64_t> sizes;

  std::string prefix;
  bool nominal_checkpoint = false;
  bool portable = false;
};

}  // namespace onnxmill::internal
