#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/base/resources.h"
#include "toolkit/ir/model.h"
#include "toolkit/rewrite/pattern.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

class Calibration;
class Runtime;

// Something that a pass tells the user.
struct Note {
  enum class Audience {
    kSummary,  // Printed after the run.
    kReport,   // One of many: in the report, and counted by topic in the summary.
  };

  Audience audience = Audience::kReport;
  std::string topic;    // Such as "kept in fp32".
  std::string subject;  // A node or a weight, or empty.
  std::string text;
  std::optional<double> number;
};

struct PassContext {
  Resources& resources;
  Runtime* runtime = nullptr;
  Calibration* calibration = nullptr;  // Null without --calibration.
  ShapeAnalysis shapes;
  std::vector<Note> notes;
  int64_t declined_matches = 0;
};

// A change to a model. It gets, and must leave, a model that passes the verifiers, has its nodes in
// order and has no name twice. It touches no file but through tensor handles.
struct Pass {
  std::string name;
  std::string summary;
  // Returns the number of changes: 0 only if the model is as it was.
  std::function<absl::StatusOr<int64_t>(Model&, PassContext&)> run;
  // Whether every value that survives keeps its meaning, so that inferred facts stay true.
  bool keeps_facts = false;
};

// Applies patterns to the main graph and its subgraphs until none matches.
absl::StatusOr<int64_t> RunPatterns(const std::vector<Pattern>& patterns, Model& model,
                                    PassContext& context);
Pass PatternPass(std::string name, std::string summary, std::vector<Pattern> patterns);

}  // namespace onnxmill::internal
