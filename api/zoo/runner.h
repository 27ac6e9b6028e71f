#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "api/report/zoo_report.h"
#include "api/zoo/members.h"

namespace onnxmill::internal {

// A row for each member, from the cache or from a process of its own. Each row is cached as soon as
// it is there, so that an interrupted run loses only the models in progress.
absl::StatusOr<std::vector<ZooRow>> RunMembers(const std::vector<ZooMember>& members,
                                               const Options& options);

}  // namespace onnxmill::internal
