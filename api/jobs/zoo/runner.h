#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "api/jobs/zoo/members.h"
#include "api/reports/zoo_report.h"

namespace onnxmill::internal {

// A row for each member, from the cache or from a process of its own. Each row is cached as soon as
// it is there, so that an interrupted run loses only the models in progress. `rows` starts empty;
// after an error it has those that were finished.
absl::Status RunMembers(const std::vector<ZooMember>& members, const Options& options,
                        std::vector<ZooRow>& rows);

}  // namespace onnxmill::internal
