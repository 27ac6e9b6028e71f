#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "check/comparison/difference.h"

namespace onnxmill::internal {

enum class Verdict {
  kMatch,
  kMismatch,
  kInconclusive,  // The models could not be compared.
};

struct OutputVerdict {
  std::string name;
  Verdict verdict = Verdict::kMatch;
  Difference difference;  // The worst over all samples.
  RowDifference rows;     // Of all samples together.
};

// What came of comparing a model, B, with its reference, A.
struct Verification {
  Verdict verdict = Verdict::kMatch;
  std::string reason;  // Empty for a match.
  // Whether an earlier version of B might have matched, so that a search for the cause makes sense.
  bool is_traceable = false;
  // Whether it is inconclusive because the machine ran short of memory or disk space.
  bool lacked_resources = false;
  std::string precision;
  double tolerance = 0;
  std::string runtime_version;
  std::vector<std::string> samples;  // Their labels.
  std::optional<size_t> failed_sample;
  std::vector<OutputVerdict> outputs;
  std::vector<std::string> interface_changes;
  std::optional<bool> loads;  // At default settings; absent if that was not tried.
  std::vector<std::string> notes;
  // For two folders: each model's own, with its path inside them. Beside those, only the verdict,
  // the reason and the notes are set.
  std::vector<Verification> models;
  std::string path;
};

// Where a pipeline went wrong.
struct Blame {
  std::string pass;    // Empty if the passes are right, and the saved file is not.
  std::string tensor;  // The first that the pass changed too much; empty if the model can't run.
  std::string reason;
  std::string reproducer;  // A folder, or empty.
};

}  // namespace onnxmill::internal
