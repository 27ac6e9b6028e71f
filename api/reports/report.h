#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "check/verification/verification.h"
#include "io/save.h"
#include "toolkit/pass/manager.h"

namespace onnxmill::internal {

struct ModelSummary {
  int64_t nodes = 0;  // At every depth, and in functions.
  // Outside the standard domain, as "com.microsoft.Attention".
  std::map<std::string, int64_t> operators;
  int64_t opset = 0;
  int64_t bytes = 0;  // Of all its files.
};

ModelSummary Summarize(const Model& model, int64_t bytes);

// The oldest release of the target's runtime from which on a result runs.
struct LeastRuntime {
  std::string name;
  std::string version;
  std::string reason;  // Why no older one will do.
};

// What `optimize` or `convert` did to one model.
struct Report {
  std::string input;
  std::string output;
  bool dry_run = false;
  ModelSummary before;
  ModelSummary after;
  // Absent if no pass ran, or if no release runs the result, which a note then says.
  std::optional<LeastRuntime> least_runtime;
  std::vector<PassStatistics> passes;
  std::vector<Note> notes;
  std::vector<std::string> warnings;
  SaveResult saved;
  std::optional<Verification> verification;
  std::vector<Blame> rolled_back;  // The passes that --verify=rollback dropped.
  std::optional<Blame> culprit;
  // With --latency, in seconds. Absent for a model that does not run.
  std::optional<double> latency_before;
  std::optional<double> latency_after;
  std::string error;  // Why the job failed; empty if it did not.
  bool cached = false;
  double seconds = 0;
  double verify_seconds = 0;  // A part of `seconds`.
  int64_t peak_memory = 0;
};

// The most resident memory that this process has had, plus that of ONNX Runtime's, in bytes.
int64_t PeakMemory();

}  // namespace onnxmill::internal
