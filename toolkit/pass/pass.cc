#include "toolkit/pass/pass.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "toolkit/base/log.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/proto/schema.h"
#include "toolkit/rewrite/driver.h"

namespace onnxmill::internal {
absl::StatusOr<int64_t> RunPatterns(const std::vector<Pattern>& patterns, Model& model,
                                    PassContext& context) {
  return RunPatterns(patterns, model, context, context.shapes);
}

absl::StatusOr<int64_t> RunPatterns(const std::vector<Pattern>& patterns, Model& model,
                                    PassContext& context, ShapeAnalysis& shapes) {
  // An operator of an opset that we have no schemas for may not mean what we think.
  if (model.opset() < since::kBroadcasting || model.opset() > NewestOpset()) return 0;
  MatchContext match{shapes, context.resources, context.runtime, model.opset()};
  return ApplyPatterns(
      model.graph(), patterns, match, [&](const Node& node, const Declined& declined) {
        ++context.declined_matches;
        if (!IsLogged(LogLevel::kDebug)) return;
        Log(LogLevel::kDebug, absl::StrCat("left ", Describe(node), ": ", declined.reason,
                                           declined.at ? ", at " + Describe(*declined.at) : ""));
      });
}

Pass PatternPass(std::string name, std::string summary, std::vector<Pattern> patterns) {
  return {std::move(name), std::move(summary),
          [patterns = std::move(patterns)](Model& model, PassContext& context) {
            return RunPatterns(patterns, model, context);
          },
          /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
