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
#include "toolkit/shape/usual_shapes.h"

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
  // Only for rewrites into operators that fail on any other shapes.
  UsualShapes usual_shapes;
  std::vector<Note> notes;
  int64_t declined_matches = 0;

  void ClearShapes() {
    shapes.Clear();
    usual_shapes.Clear();
  }
};

// A change to a model. It gets, and must leave, a model that passes the verifiers, has its nodes in
// order and has no name twice, but for those of toolkit/ir/foreign_graph.h. It touches no file but
// through tensor handles.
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
// The same, with other facts than the proven ones.
absl::StatusOr<int64_t> RunPatterns(const std::vector<Pattern>& patterns, Model& model,
                                    PassContext& context, ShapeAnalysis& shapes);
Pass PatternPass(std::string name, std::string summary, std::vector<Pattern> patterns);

}  // namespace onnxmill::internal
