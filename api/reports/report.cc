#include "api/reports/report.h"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {

ModelSummary Summarize(const Model& model, int64_t bytes) {
  ModelSummary summary{.opset = model.opset(), .bytes = bytes};
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : graph->nodes()) {
      ++summary.nodes;
      ++summary.operators[node->is_standard() ? node->op_type()
                                              : absl::StrCat(node->domain(), ".", node->op_type())];
    }
  }
  return summary;
}

// getrusage would count the memory of the process that started this one.
int64_t PeakMemory() {
  std::FILE* status = std::fopen("/proc/self/status", "re");
  if (!status) return 0;
  long kibibytes = 0;
  for (char line[256]; std::fgets(line, sizeof line, status);) {
    if (std::string_view(line).starts_with("VmHWM:"))
      kibibytes = std::strtol(line + 6, nullptr, 10);
  }
  std::fclose(status);
  return kibibytes * 1024;
}

}  // namespace onnxmill::internal
