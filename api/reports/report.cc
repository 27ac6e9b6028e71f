#include "api/reports/report.h"

#include "absl/strings/str_cat.h"
#include "runtime/onnx_runtime.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {

ModelSummary Summarize(const Model& model, int64_t bytes) {
  ModelSummary summary{.opset = model.opset(), .bytes = bytes};
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : Prefetched(graph->nodes())) {
      ++summary.nodes;
      ++summary.operators[QualifiedType(*node)];
    }
  }
  return summary;
}

int64_t PeakMemory() { return PeakMemoryWithRuntime(); }

}  // namespace onnxmill::internal
