#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "api/reports/rendering.h"
#include "api/reports/report.h"
#include "api/reports/zoo_report.h"

// Each writes one file for each path, in the format of its ending. One that fails does not stop the
// others.
namespace onnxmill::internal {

// .json, .md, .html or .xml (JUnit).
absl::Status WriteReports(const Report& report, const std::vector<std::string>& paths);
absl::Status WriteReports(const std::vector<Report>& reports,
                          const std::vector<std::string>& paths);
absl::Status WriteReports(const ZooReport& zoo, const std::vector<std::string>& paths);
// .json or .md.
absl::Status WriteReports(const Verification& verification, const std::vector<std::string>& paths);
// .json or .html.
absl::Status WriteReports(const Rendering& rendering, const std::vector<std::string>& paths);

// Whether the file is one that WriteReports wrote for several models, going by its contents.
bool IsReportOfModels(const std::string& path);

}  // namespace onnxmill::internal
