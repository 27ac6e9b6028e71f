#include "io/weights.h"
#include "onnxmill/internal/access.h"
#include "onnxmill/internal/transform.h"
#include "toolkit/ir/clone.h"
#include "toolkit/proto/schema.h"

namespace onnxmill {

using internal::Access;
using internal::Guarded;

absl::StatusOr<Model> Access::Wrap(absl::StatusOr<LoadedModel> loaded) {
  MILL_RETURN_IF_ERROR(loaded.status());
  auto state = std::make_unique<ModelState>();
  state->loaded = *std::move(loaded);
  return onnxmill::Model(std::move(state));
}

absl::StatusOr<internal::LoadedModel> Access::Open(const Source& source) {
  if (!source.model_) return LoadModel(source.path_);
  ModelState& state = *source.model_->state_;
  const std::lock_guard lock(state.mutex);
  const LoadedModel& original = state.loaded;
  MILL_RETURN_IF_ERROR(InContext(original.name(), Settle(*original.model, state.edits)));
  state.edits.count = 0;
  LoadedModel copy{Clone(*original.model), original.files, original.absent_files,
                   original.warnings};
  AddFilesBehind(*copy.model, copy.files);
  return copy;
}

Model::Model(std::unique_ptr<internal::ModelState> state) : state_(std::move(state)) {}
Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

absl::StatusOr<Model> Model::Load(const std::string& path) {
  return Guarded([&] { return Access::Wrap(internal::LoadModel(path)); });
}

absl::StatusOr<Model> Model::FromBytes(std::string bytes, const std::string& folder) {
  return Guarded(
      [&] { return Access::Wrap(LoadModel(internal::OwnBytes(std::move(bytes)), folder)); });
}

absl::StatusOr<Model> Model::FromProto(onnx::ModelProto&& proto, const std::string& folder) {
  return Guarded([&] { return Access::Wrap(internal::LoadModel(proto, folder)); });
}

absl::StatusOr<Model> Model::Create(int64_t opset) {
  if (opset < 1 || opset > internal::NewestOpset())
    return internal::UsageError("opset ", opset, " is not between 1 and ", internal::NewestOpset());
  auto model = std::make_unique<internal::Model>();
  model->SetOpset("", opset);
  // Before version 4, weights would have to be inputs too.
  model->ir_version = std::max<int64_t>(IrVersionForOpsets(model->opsets), 4);
  model->producer_name = "onnxmill";
  model->graph().name = "main";
  return Access::Wrap(internal::LoadedModel{std::move(model)});
}

absl::StatusOr<Model> Model::Clone() const {
  return Guarded([&] { return Access::Wrap(Access::Open(*this)); });
}

Graph Model::graph() { return Access::Wrap(state_->loaded.model->graph(), state_->edits); }
int64_t Model::opset(std::string_view domain) const { return state_->loaded.model->opset(domain); }

void Model::ImportDomain(std::string_view domain, int64_t version) {
  ++state_->edits.count;
  if (internal::IsStandardDomain(domain) || version < 1) {
    state_->edits.misuse.Update(
        internal::UsageError("ImportDomain takes a positive version of another domain; Convert "
                             "changes the standard one"));
  } else {
    state_->loaded.model->SetOpset(domain, version);
  }
}

void Model::SetProperty(const std::string& key, std::string value) {
  auto& properties = state_->loaded.model->metadata.properties;
  std::erase_if(properties, [&](const auto& it) { return it.first == key; });
  properties.emplace_back(key, std::move(value));
}

absl::StatusOr<Report> Model::Optimize(const Options& options) {
  return Transform(internal::Job::kOptimize, *this, std::nullopt, options, this);
}

absl::StatusOr<Report> Model::Convert(const Options& options) {
  return Transform(internal::Job::kConvert, *this, std::nullopt, options, this);
}

absl::StatusOr<Report> Model::Save(const std::string& path, const Options& options) const {
  return onnxmill::Convert(*this, path, options);
}

absl::StatusOr<Report> Model::Plan(const std::string& path, const Options& options) const {
  return Save(path, Options(options).Set("dry-run"));
}

}  // namespace onnxmill
