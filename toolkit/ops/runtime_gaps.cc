#include "toolkit/ops/runtime_gaps.h"

#include <string_view>

#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

struct Gap {
  std::string_view op_type;
  int64_t first_opset;
};

// Written by tools/runtime_gaps.py.
constexpr Gap kGaps[] = {
#include "toolkit/ops/runtime_gaps.inc"
};

}  // namespace

const Node* FindNodeLosingItsKernel(const Model& model, int64_t opset) {
  const int64_t from = model.opset();
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : graph->nodes()) {
      for (const auto& [op_type, first_opset] : kGaps) {
        if (from < first_opset && first_opset <= opset && node->Is(op_type)) return node;
      }
    }
  }
  return nullptr;
}

}  // namespace onnxmill::internal
