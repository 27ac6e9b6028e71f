#include "api/jobs/profile/trace.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/reports/json.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

// The profiler records an event as it ends. So the nodes of a subgraph come before their owner, and
// all nodes of a run before its "model_run".
absl::StatusOr<std::vector<TimedNode>> ReadTrace(std::string_view text, size_t runs,
                                                 const Resources& resources) {
  struct Span {
    double start;
    double length;
  };
  std::vector<Span> unclaimed;
  std::map<std::pair<std::string, std::string>, std::vector<double>> times;
  size_t run = 0;
  // It writes an event on each line.
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    MILL_RETURN_IF_ERROR(resources.CheckCancelled());
    if (!line.starts_with('{')) continue;
    // A node's name may break the line's JSON, since it is written as it is.
    const Json event = Json::Parse(absl::StripSuffix(line, ",")).value_or(Json());
    const std::string label = event["name"].string().value_or("");
    run += label == "model_run";
    std::string_view name = label;
    if (run == 0 || !absl::ConsumeSuffix(&name, "_kernel_time")) continue;
    const Span span{event["ts"].number().value_or(0), event["dur"].number().value_or(0)};
    // What lies between the nodes of a subgraph is mostly the profiler's own time.
    const double inner_end =
        unclaimed.empty() ? 0 : unclaimed.back().start + unclaimed.back().length;
    double own = span.length;
    for (; !unclaimed.empty() && unclaimed.back().start >= span.start; unclaimed.pop_back())
      own = span.length - (inner_end - unclaimed.back().start);
    unclaimed.push_back(span);
    std::vector<double>& each =
        times[{std::string(name), event["args"]["op_name"].string().value_or("")}];
    each.resize(run);
    each.back() += 1e-6 * std::max(own, 0.0);
  }
  if (run != runs + 1)
    return ModelError("its loops run more nodes than ONNX Runtime's profiler records");
  std::vector<TimedNode> nodes;
  for (auto& [node, each] : times) {
    each.resize(runs);
    std::ranges::sort(each);
    nodes.push_back({node.first, node.second, each[each.size() / 2]});
  }
  return nodes;
}

}  // namespace onnxmill::internal
