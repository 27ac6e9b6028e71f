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
struct Pass;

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

// All that lasts from one pass to the next, for one run of a pipeline. Passes keep no state.
struct PassContext {
  Resources& resources;
  Runtime* runtime = nullptr;
  Calibration* calibration = nullptr;  // Null without --calibration.
  ShapeAnalysis shapes;
  // Only for rewrites into operators that fail on any other shapes.
  UsualShapes usual_shapes;
  std::vector<Note> notes;
  int64_t declined_matches = 0;
  // Those of the stages after the current one. A pass learns what follows it from what they
  // declare.
  std::vector<const Pass*> later_passes;
  // What folding has used of its limits.
  struct {
    int64_t grown_bytes = 0;
    int64_t computed_bytes = 0;
  } folded;

  void ClearShapes() {
    shapes.Clear();
    usual_shapes.Clear();
  }
};

enum class Quantization { kNone, kDynamicInt8, kOther };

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
  // A pass that declares none of the following keeps the model's results, up to rounding.
  // Whether it is meant to change what the model takes, gives or computes.
  bool is_edit = false;
  Quantization quantization = Quantization::kNone;
  // The type to which it converts floats, if it does.
  DataType float_type = DataType::kUndefined;

  // Whether it gets opaque nodes undisguised, and may add some. See toolkit/ops/opaque.h.
  bool sees_opaque_nodes = false;
  // For a caller's own pass: whether it joins the rounds of simplification, instead of running
  // once.
  bool repeats = false;
};

// Applies patterns to the main graph and its subgraphs until none matches.
absl::StatusOr<int64_t> RunPatterns(const std::vector<Pattern>& patterns, Model& model,
                                    PassContext& context);
// The same, with other facts than the proven ones.
absl::StatusOr<int64_t> RunPatterns(const std::vector<Pattern>& patterns, Model& model,
                                    PassContext& context, ShapeAnalysis& shapes);
Pass PatternPass(std::string name, std::string summary, std::vector<Pattern> patterns);

}  // namespace onnxmill::internal
