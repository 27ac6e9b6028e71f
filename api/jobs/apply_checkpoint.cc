#include "api/jobs/apply_checkpoint.h"

#include "absl/container/flat_hash_map.h"
#include "io/checkpoint/checkpoint.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

absl::Status ApplyCheckpoint(const std::string& path, LoadedModel& loaded) {
  MILL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, LoadCheckpoint(path));
  if (checkpoint.is_nominal)
    return ModelError(path, ": it is a nominal checkpoint, which holds no values");
  absl::flat_hash_map<std::string_view, StoredTensor*> weights;
  for (const Value* value : loaded.model->graph().initializers())
    weights[value->name()] = value->initializer();

  std::vector<std::pair<StoredTensor*, Tensor>> changes;
  for (const auto* group : {&checkpoint.trained, &checkpoint.frozen}) {
    for (const auto& [name, tensor] : *group) {
      StoredTensor* weight = weights[name];
      if (!weight || weight->tensor.type() != tensor.type() ||
          weight->tensor.dims() != tensor.dims()) {
        return ModelError(path, " has '", name, "' as ", Describe(tensor), ", but the model has ",
                          weight ? Describe(weight->tensor) : "no such weight",
                          "; give the model that the checkpoint was made from");
      }
      changes.emplace_back(weight, tensor);
    }
  }
  for (auto& [weight, tensor] : changes) weight->tensor = std::move(tensor);
  loaded.files.insert(loaded.files.begin(), checkpoint.files.begin(), checkpoint.files.end());
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
