#pragma once

#include <string>

#include "api/report/json.h"
#include "api/report/report.h"

namespace onnxmill {

// The before/after table for a terminal. Warnings are left to the caller, since they go to stderr.
std::string ReportToText(const Report& report);
std::string ReportToMarkdown(const Report& report);
Json ReportToJson(const Report& report);

}  // namespace onnxmill
