#include "api/jobs/profile/trace.h"

#include <algorithm>
#include <map>

#include "absl/strings/strip.h"
#include "api/reports/json.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

// The profiler records an event as it ends. So the nodes of a subgraph come before their owner, and
// all nodes of a run before its "model_run".
absl::StatusOr<std::vector<TimedNode>> ReadTrace(std::string_view text) {
  const absl::StatusOr<Json> trace = Json::Parse(text);
  if (!trace.ok())
    return ModelError("ONNX Runtime's profile can't be read: ", trace.status().message());
  struct Span {
    double start;
    double length;
  };
  std::vector<Span> unclaimed;
  std::map<std::pair<std::string, std::string>, std::vector<double>> times;
  size_t run = 0;
  for (const Json& event : trace->items()) {
    const std::string label = event["name"].string().value_or("");
    run += label == "model_run";
    std::string_view name = label;
    if (run == 0 || !absl::ConsumeSuffix(&name, "_kernel_time")) continue;
    const Span span{event["ts"].number().value_or(0), event["dur"].number().value_or(0)};
    double own = span.length;
    for (; !unclaimed.empty() && unclaimed.back().start >= span.start; unclaimed.pop_back())
      own -= unclaimed.back().length;
    unclaimed.push_back(span);
    std::vector<double>& each =
        times[{std::string(name), event["args"]["op_name"].string().value_or("")}];
    each.resize(run);
    each.back() += 1e-6 * std::max(own, 0.0);
  }
  std::vector<TimedNode> nodes;
  for (auto& [node, each] : times) {
    each.resize(std::max<size_t>(run, 2) - 1);
    std::ranges::sort(each);
    nodes.push_back({node.first, node.second, each[each.size() / 2]});
  }
  return nodes;
}

}  // namespace onnxmill::internal
