// The commands, as functions. Each leaves its input as it is.

#pragma once

#include "onnxmill/model.h"

namespace onnxmill {

// The path of a file, or a model, which must outlive the call.
class Source {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Source(std::string path) : path_(std::move(path)) {}
  Source(const char* path) : path_(path) {}
  Source(const Model& model) : model_(&model) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend struct internal::Access;
  std::string path_;
  const Model* model_ = nullptr;
};

absl::StatusOr<Report> Optimize(const Source& input, const std::string& output,
                                const Options& options = {});
absl::StatusOr<Report> Convert(const Source& input, const std::string& output,
                               const Options& options = {});
// A path may also name a training checkpoint, or a folder of models.
absl::StatusOr<Report> Inspect(const Source& input, const Options& options = {});
// A mismatch is a verdict, not an error. Two folders are compared model by model.
absl::StatusOr<Verification> Verify(const Source& a, const Source& b, const Options& options = {});
// Differences are no error.
absl::StatusOr<Comparison> Diff(const Source& a, const Source& b, const Options& options = {});
// One model, or two side by side.
absl::StatusOr<Report> Profile(const std::vector<Source>& models, const Options& options = {});
absl::StatusOr<Report> TrainArtifacts(const Source& input, const std::string& folder,
                                      const Options& options);

// Such as "0.1.0".
std::string_view Version();

}  // namespace onnxmill
