#include "io/plan/save_plan.h"

#include <algorithm>
#include <climits>

#include "absl/container/btree_set.h"
#include "io/plan/data_files.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"
#include "toolkit/tensor/contents.h"

namespace onnxmill::internal::io {
namespace {

size_t LocationLength(const std::string& stem, const SaveOptions& options) {
  return DataFileName(stem, 1, options.shard_size != 0 ? 2 : 1, options).size();
}

}  // namespace

absl::StatusOr<SavePlan> SavePlan::Make(const std::vector<Request>& requests,
                                        const std::string& data_stem, bool share,
                                        const SaveOptions& options, Resources& resources) {
  SavePlan plan;
  for (const Request& request : requests) {
    ModelPlan::Setup setup{.file_name = NameOf(request.path),
                           .sidecar_name = request.sidecar_stem + kSidecarExtension,
                           .reference_bytes = ReferenceBytes(LocationLength(data_stem, options)),
                           .start_with_constants = share};
    plan.plans_.push_back(std::make_unique<ModelPlan>(*request.model, std::move(setup), options));
    MILL_RETURN_IF_ERROR(InContext(request.path, plan.plans_.back()->NextLayout()));
  }
  // One model's step moves the offsets of the others, so all are rendered again after it.
  while (plan.models_.size() < requests.size()) {
    MILL_RETURN_IF_ERROR(resources.CheckCancelled());
    Twins twins;
    if (share) MILL_RETURN_IF_ERROR(plan.FindTwins(twins, resources));
    plan.PlaceTensors(twins, data_stem, options);
    plan.models_.clear();
    for (size_t i = 0; i < requests.size(); ++i) {
      auto file = plan.plans_[i]->Render(plan.places_[i], "", options.max_proto_size);
      MILL_RETURN_IF_ERROR(InContext(requests[i].path, file.status()));
      if (file->has_value()) {
        plan.models_.push_back(**std::move(file));
      } else {
        MILL_RETURN_IF_ERROR(InContext(requests[i].path, plan.plans_[i]->NextLayout()));
      }
    }
  }
  plan.Finish(options);
  return plan;
}

absl::Status SavePlan::FindTwins(Twins& twins, Resources& resources) const {
  std::vector<Tensor> tensors;
  for (const auto& plan : plans_) {
    for (const TensorSlot* slot : plan->leaving()) tensors.push_back(slot->tensor);
  }
  MILL_ASSIGN_OR_RETURN(const std::vector<size_t> first, FindFirstCopies(tensors, resources));
  for (size_t i = 0; i < tensors.size(); ++i) twins.try_emplace(tensors[i], tensors[first[i]]);
  return absl::OkStatus();
}

void SavePlan::PlaceTensors(const Twins& twins, const std::string& stem,
                            const SaveOptions& options) {
  std::vector<DataEntry> stored;
  absl::flat_hash_map<Tensor, size_t> index_of;
  std::vector<std::vector<size_t>> indices(plans_.size());
  for (size_t i = 0; i < plans_.size(); ++i) {
    for (const TensorSlot* slot : plans_[i]->leaving()) {
      const Tensor& tensor = twins.empty() ? slot->tensor : twins.at(slot->tensor);
      const auto [entry, is_new] = index_of.try_emplace(tensor, stored.size());
      if (is_new) stored.push_back({slot->name, tensor});
      indices[i].push_back(entry->second);
    }
  }
  DataFiles data = PlanDataFiles(stored, stem, options);
  places_.assign(plans_.size(), {});
  for (size_t i = 0; i < plans_.size(); ++i) {
    for (const size_t index : indices[i]) {
      places_[i].push_back({data.files[data.places[index].file].name, data.places[index].offset});
    }
  }
  companions_ = std::move(data.files);
}

void SavePlan::Finish(const SaveOptions& options) {
  const int64_t ceiling = options.largest_data_file();
  const auto oversized = std::ranges::count_if(
      companions_, [&](const FilePlan& file) { return ceiling != 0 && file.size > ceiling; });
  if (oversized > 0) {
    warnings_.push_back(absl::StrCat(oversized, " of the data files exceed the shard size of ",
                                     FormatByteSize(ceiling),
                                     ", because a tensor can't be split between files"));
  }
  for (const auto& plan : plans_) {
    if (plan->sidecar()) companions_.push_back(plan->sidecar()->file);
    needs_single_links_ |= std::ranges::any_of(plan->leaving(), &TensorSlot::nested);
    warnings_.insert(warnings_.end(), plan->warnings().begin(), plan->warnings().end());
  }
}

absl::StatusOr<std::vector<FilePlan>> SavePlan::ModelsPointingInto(const std::string& subfolder) {
  std::vector<FilePlan> files;
  for (size_t i = 0; i < plans_.size(); ++i) {
    MILL_ASSIGN_OR_RETURN(auto file, plans_[i]->Render(places_[i], subfolder + "/", INT_MAX));
    if (!file) {
      return ModelError("'", models_[i].name, "' is too close to 2 GiB to take the place of the ",
                        "old one safely; save it to a new path, or lower --max-proto-size");
    }
    files.push_back(*std::move(file));
  }
  return files;
}

std::vector<SaveStep> SavePlan::steps() const {
  absl::btree_set<SaveStep> all;
  for (const auto& plan : plans_) {
    for (const SaveStep step : plan->steps()) all.insert(step);
  }
  return {all.begin(), all.end()};
}

}  // namespace onnxmill::internal::io
