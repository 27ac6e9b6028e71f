#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "io/plan/model_plan.h"
#include "toolkit/base/resources.h"

namespace onnxmill::internal::io {

// Every file of a save, byte for byte, for one model or for several over the same data files.
class SavePlan {
 public:
  struct Request {
    const Model* model;
    std::string path;
    std::string sidecar_stem;
  };

  // With `share`, tensors with the same contents are stored once, which takes reading them;
  // without, only equal handles are. The models and `options` must outlive the plan.
  static absl::StatusOr<SavePlan> Make(const std::vector<Request>& requests,
                                       const std::string& data_stem, bool share,
                                       const SaveOptions& options, Resources& resources);

  const std::vector<FilePlan>& models() const { return models_; }
  // The data files, then the sidecars.
  const std::vector<FilePlan>& companions() const { return companions_; }
  // The models as they have to be while their companions lie in a subfolder.
  absl::StatusOr<std::vector<FilePlan>> ModelsPointingInto(const std::string& subfolder);
  // Whether ONNX Runtime would refuse a data file that has a second link.
  bool needs_single_links() const { return needs_single_links_; }

  std::vector<SaveStep> steps() const;
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  // For each tensor of a model, the one that is stored in its place.
  using Twins = absl::flat_hash_map<Tensor, Tensor>;

  absl::Status FindTwins(Twins& twins, Resources& resources) const;
  void PlaceTensors(const Twins& twins, const std::string& stem, const SaveOptions& options);
  void Finish(const SaveOptions& options);

  std::vector<std::unique_ptr<ModelPlan>> plans_;
  std::vector<std::vector<ExternalPlace>> places_;
  std::vector<FilePlan> models_;
  std::vector<FilePlan> companions_;
  bool needs_single_links_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace onnxmill::internal::io
