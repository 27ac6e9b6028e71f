#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/metadata/sidecar.h"
#include "io/plan/draft.h"
#include "io/save_options.h"

namespace onnxmill::internal::io {

// onnx's own threshold for external data.
inline constexpr int64_t kUsualThreshold = 1024;

// Where a tensor lies outside the model's file.
struct ExternalPlace {
  std::string location;
  int64_t offset = 0;
};

// The layouts in which one model can be stored, from the least intrusive to the last resort. The
// caller places the tensors that leave the file, sees whether the rest fits, and if it does not,
// tries the next layout.
class ModelPlan {
 public:
  struct Setup {
    std::string file_name;
    std::string sidecar_name;
    // What a reference to a data file takes, at most. No tensor smaller than this leaves.
    int64_t reference_bytes = 0;
    // Starts with Constants outside, so that they can be shared or run in place.
    bool start_with_constants = false;
  };

  // `model` and `options` must outlive the plan.
  ModelPlan(const Model& model, Setup setup, const SaveOptions& options);

  // Moves to the first layout, or the next. After the last it fails, saying where the bytes are.
  absl::Status NextLayout();

  // In this layout, in the model's order.
  std::vector<const TensorSlot*> leaving() const;
  // Takes a place for each of leaving(). `prefix` goes before every location, the sidecar's too.
  // Gives nothing if the file would be larger than `ceiling`.
  absl::StatusOr<std::optional<FilePlan>> Render(const std::vector<ExternalPlace>& places,
                                                 const std::string& prefix, int64_t ceiling);

  const std::optional<Sidecar>& sidecar() const { return sidecar_; }
  // Those that had an effect.
  std::vector<SaveStep> steps() const;
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Layout {
    // Tensors leave if their mobility comes before `stays` and they have `threshold` bytes.
    Mobility stays = Mobility::kInitializer;
    int64_t threshold = kUsualThreshold;
    // Nothing if the metadata stays whole.
    std::optional<int64_t> largest_kept_property;
  };

  void ListLayouts();
  absl::Status Redraft();
  bool Leaves(const TensorSlot& slot) const;
  absl::StatusOr<std::optional<FilePlan>> RenderText(int64_t ceiling);
  absl::Status Refusal();

  const Model& model_;
  Setup setup_;
  const SaveOptions& options_;
  std::vector<Layout> layouts_;
  size_t next_layout_ = 0;
  Layout layout_;
  bool lists_as_tensors_ = false;
  std::unique_ptr<Draft> draft_;
  std::optional<Sidecar> sidecar_;
  bool stripped_ = false;
  int64_t rendered_size_ = 0;
  std::vector<std::string> warnings_;
};

// For ModelPlan::Setup, given the longest name of a data file.
int64_t ReferenceBytes(size_t location_length);

}  // namespace onnxmill::internal::io
