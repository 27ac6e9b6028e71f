#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/pass/runtime.h"

namespace onnxmill::internal {

// The inputs of one run.
struct Sample {
  std::string label;  // For messages: a path, or "batch=2, sequence=7, padded".
  std::vector<NamedTensor> inputs;
  std::vector<std::string> unused;  // For messages: the names of the other arrays in its file.
};

// Whether a run must be given the input: it has no default and is not optional.
bool IsRequiredInput(const Value& input);
std::vector<const Value*> RequiredInputs(const Model& model);

// What `model` takes of `sample`, with numbers converted to the types that it declares. An input
// that is missing or can't be converted is a ModelError.
absl::StatusOr<std::vector<NamedTensor>> FeedsFor(const Model& model, const Sample& sample);

// The user's samples, read one at a time.
class SampleFiles {
 public:
  // `path` is a folder of test_data_set_N folders, .npz files or .npy files, or one of those.
  static absl::StatusOr<SampleFiles> Find(const std::string& path);

  int64_t size() const { return std::ssize(paths_); }
  // Every file that Read may open. The folders may hold other things too, such as a job's outputs.
  std::vector<std::string> Files() const;
  // Reads only what `model` takes. Tensors without a name go to its required inputs, in order.
  absl::StatusOr<Sample> Read(int64_t index, const Model& model) const;

 private:
  std::vector<std::string> paths_;
};

// Writes a test_data_set_N folder.
absl::Status WriteSample(const Sample& sample, const std::string& folder);

}  // namespace onnxmill::internal
