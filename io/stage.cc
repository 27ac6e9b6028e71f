#include "io/stage.h"

#include "absl/container/flat_hash_map.h"
#include "io/plan/data_files.h"
#include "io/plan/model_plan.h"
#include "io/wire/sources.h"
#include "io/write/file_writer.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kUsualPathLength = 128;
constexpr int64_t kLeastStoredBytes = 4 << 10;

class Stager {
 public:
  Stager(const std::string& temp_dir, Resources& resources)
      : temp_dir_(temp_dir), resources_(resources) {}

  absl::StatusOr<StagedModel> Stage(const Model& model) && {
    // If the metadata has to be split off for the rest to fit, its sidecar is simply not written.
    io::ModelPlan plan(
        model,
        {.reference_bytes = io::ReferenceBytes(kUsualPathLength), .start_with_constants = true},
        options_);
    std::optional<io::FilePlan> file;
    while (!file) {
      MILL_RETURN_IF_ERROR(plan.NextLayout());
      MILL_ASSIGN_OR_RETURN(std::vector<io::ExternalPlace> places, Place(plan.leaving()));
      MakeRelative(places);
      MILL_ASSIGN_OR_RETURN(file, plan.Render(places, "", options_.max_proto_size));
    }
    MILL_RETURN_IF_ERROR(WriteSpill());
    staged_.proto.resize(file->size);
    MILL_RETURN_IF_ERROR(resources_.ParallelFor(std::ssize(file->pieces), [&](int64_t index) {
      const auto& [offset, bytes] = file->pieces[index];
      return bytes.ReadBytes(0, bytes.byte_size(), &staged_.proto[offset]);
    }));
    return std::move(staged_);
  }

  absl::StatusOr<std::unique_ptr<TemporaryFolder>> Store(Model& model) && {
    std::vector<Tensor*> weights;
    for (const Graph* graph : AllGraphs(model)) {
      for (const Value* value : graph->initializers()) {
        if (value->initializer()) weights.push_back(&value->initializer()->tensor);
      }
      for (Node* node : graph->nodes()) {
        for (Attribute& attribute : node->operation().attributes) {
          for (StoredTensor& stored : attribute.tensors) weights.push_back(&stored.tensor);
        }
      }
    }
    std::erase_if(weights, [&](const Tensor* weight) {
      return weight->strings() || weight->byte_size() < kLeastStoredBytes || HomeOf({*weight});
    });
    if (weights.empty()) return nullptr;
    std::vector<io::TensorSlot> slots;
    for (const Tensor* weight : weights) slots.push_back({*weight});
    std::vector<const io::TensorSlot*> pointers;
    for (const io::TensorSlot& slot : slots) pointers.push_back(&slot);
    MILL_ASSIGN_OR_RETURN(const std::vector<io::ExternalPlace> places, Place(pointers));
    MILL_RETURN_IF_ERROR(WriteSpill());
    MILL_ASSIGN_OR_RETURN(
        const auto file,
        io::InputFile::Open(SpillPath(), io::InputFile::Keep::kAlways, RealFileSystem()));
    for (size_t i = 0; i < weights.size(); ++i) {
      Tensor& weight = *weights[i];
      weight = Tensor::FromRange(weight.type(), weight.dims(), {file, places[i].offset},
                                 weight.byte_size());
    }
    return std::move(staged_.spill);
  }

 private:
  absl::Status WriteSpill() {
    if (spilled_.files.empty()) return absl::OkStatus();
    return io::WriteFiles({{&spilled_.files[0], SpillPath()}}, {.durable = false}, RealFileSystem(),
                          resources_);
  }

  std::string SpillPath() const { return JoinPath(staged_.spill->path(), "weights.data"); }

  // The file that holds the tensor as it is, if ONNX Runtime can be sent there by its path.
  const io::InputFile* HomeOf(const io::TensorSlot& slot) {
    const ByteRange* range = slot.tensor.range();
    const auto* file = range ? dynamic_cast<const io::InputFile*>(range->source.get()) : nullptr;
    if (!file) return nullptr;
    const auto [entry, is_new] = at_path_.try_emplace(file);
    if (is_new) entry->second = FindFile(file->real_path());
    const std::optional<FileInfo>& now = entry->second;
    if (!now || !now->SameVersion(file->info()) || !file->real_path().starts_with('/'))
      return nullptr;
    // A file without a name is reached through /proc/self, which is another folder for the runtime.
    if (now->link_count == 0) return nullptr;
    // Nested tensors go through onnx's checker, which is stricter.
    const bool is_plain = now->link_count == 1 && file->real_path().find("..") == std::string::npos;
    return is_plain || !slot.nested ? file : nullptr;
  }

  // With absolute locations.
  absl::StatusOr<std::vector<io::ExternalPlace>> Place(
      const std::vector<const io::TensorSlot*>& slots) {
    std::vector<io::DataEntry> homeless;
    absl::flat_hash_map<Tensor, size_t> index_of;
    for (const io::TensorSlot* slot : slots) {
      if (!HomeOf(*slot) && index_of.try_emplace(slot->tensor, homeless.size()).second) {
        homeless.push_back({slot->name, slot->tensor});
      }
    }
    spilled_ = io::PlanDataFiles(homeless, "", options_);
    if (!homeless.empty() && !staged_.spill) {
      MILL_ASSIGN_OR_RETURN(staged_.spill, TemporaryFolder::Make(temp_dir_));
    }
    std::vector<io::ExternalPlace> places;
    for (const io::TensorSlot* slot : slots) {
      if (const io::InputFile* home = HomeOf(*slot)) {
        places.push_back({home->real_path(), slot->tensor.range()->offset});
      } else {
        places.push_back({SpillPath(), spilled_.places[index_of.at(slot->tensor)].offset});
      }
    }
    return places;
  }

  // To the deepest folder above them all.
  void MakeRelative(std::vector<io::ExternalPlace>& places) {
    std::string folder = places.empty() ? "/" : FolderOf(places[0].location);
    for (const io::ExternalPlace& place : places) {
      while (!place.location.starts_with(JoinPath(folder, ""))) folder = FolderOf(folder);
    }
    for (io::ExternalPlace& place : places) place.location.erase(0, JoinPath(folder, "").size());
    staged_.data_folder = std::move(folder);
  }

  const std::string& temp_dir_;
  Resources& resources_;
  const SaveOptions options_;
  absl::flat_hash_map<const io::InputFile*, std::optional<FileInfo>> at_path_;
  io::DataFiles spilled_;
  StagedModel staged_;
};

}  // namespace

absl::StatusOr<StagedModel> StageModel(const Model& model, const std::string& temp_dir,
                                       Resources& resources) {
  return Stager(temp_dir, resources).Stage(model);
}

absl::StatusOr<std::unique_ptr<TemporaryFolder>> StoreWeights(Model& model,
                                                              const std::string& temp_dir,
                                                              Resources& resources) {
  return Stager(temp_dir, resources).Store(model);
}

}  // namespace onnxmill::internal
