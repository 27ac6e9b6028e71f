#include "passes/training/cluster_choices.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

absl::StatusOr<std::vector<ClusterChoice>> ParseClusterChoices(std::string_view text) {
  std::vector<ClusterChoice> choices;
  for (const std::string_view entry : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::vector<std::string_view> parts = absl::StrSplit(entry, ':');
    int strategy = 0;
    int64_t count = 0;
    if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &strategy) || strategy < 0 ||
        strategy > 2 || !absl::SimpleAtoi(parts[2], &count) || count < -1) {
      return UsageError("'", entry,
                        "' is not CLUSTER:STRATEGY:COUNT, with a strategy of 0, 1 or 2 ",
                        "and a count from -1 on");
    }
    std::string cluster(absl::StripAsciiWhitespace(parts[0]));
    if (!cluster.ends_with('+')) cluster += '+';
    choices.push_back({std::move(cluster), static_cast<ClusterChoice::Strategy>(strategy), count});
  }
  return choices;
}

}  // namespace onnxmill::internal
