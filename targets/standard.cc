#include "targets/standard.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "passes/fusion/support.h"
#include "passes/precision/support.h"
#include "passes/quantize/support.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {

Target StandardTarget(std::string name, std::string runtime) {
  static const auto* const kernels = new KernelSupport;
  static const auto* const fusion = new FusionSupport;
  static const auto* const quantization = new QuantizeSupport;
  static const auto* const floats = new precision::FloatSupport;
  return {.name = std::move(name),
          .runtime = std::move(runtime),
          .kernels = kernels,
          .fusion = fusion,
          .quantization = quantization,
          .floats = floats};
}

std::vector<Obstacle> ListObstacles(const Model& model,
                                    absl::FunctionRef<std::string(const Node&)> reason_for) {
  absl::flat_hash_set<std::pair<std::string_view, std::string_view>> functions;
  for (const Function& function : model.functions)
    functions.emplace(function.domain, function.name);
  std::vector<Obstacle> obstacles;
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : graph->nodes()) {
      if (functions.contains({node->domain(), node->op_type()})) continue;
      if (std::string reason = reason_for(*node); !reason.empty())
        obstacles.push_back({node, std::move(reason)});
    }
  }
  return obstacles;
}

}  // namespace onnxmill::internal
