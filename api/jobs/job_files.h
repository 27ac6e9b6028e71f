#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "api/options/options.h"
#include "io/load.h"

namespace onnxmill::internal {

// The files that a job reads and writes, gathered before any work so that no output replaces
// another of them, however the paths are spelled.
class JobFiles {
 public:
  // Starts with the files that the options name: samples, libraries, the baseline, the reports.
  explicit JobFiles(const Options& options);

  // `role` completes "it would replace ...", as in "the manifest".
  void AddInput(std::string path, std::string role);
  // With its data files and its sidecar.
  void AddModel(std::string path);
  void AddModel(const LoadedModel& loaded);
  // The samples, the checkpoint and the libraries.
  void AddInputsOf(const Options& options);
  // It may replace `source`, the input that it is made from.
  void AddOutput(std::string path, std::string source);

  // A usage error if an output would replace another file of the job. Otherwise an IoError if a
  // report or the baseline can't be written.
  absl::Status Check() const;

 private:
  struct Input {
    std::string path;
    std::string role;
  };
  struct Output {
    std::string path;
    std::string source;
  };

  absl::Status CheckDebugFiles() const;

  const Options& options_;
  std::vector<Input> inputs_;
  std::vector<std::string> models_;
  std::set<std::string> samples_;
  std::vector<Output> outputs_;
};

}  // namespace onnxmill::internal
