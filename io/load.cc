#include "io/load.h"

#include <algorithm>

#include "absl/container/btree_set.h"
#include "io/endings.h"
#include "io/metadata/sidecar.h"
#include "io/read/external_data.h"
#include "io/read/foreign_file.h"
#include "io/read/functions.h"
#include "io/read/imports.h"
#include "io/read/model_reader.h"
#include "io/text/parser.h"
#include "io/wire/proto_walk.h"
#include "io/wire/sources.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/verifier.h"
#include "toolkit/proto/from_proto.h"

namespace onnxmill::internal {
namespace {

// The IR keeps training graphs serialized, so they have to fit in a protobuf.
constexpr int64_t kMostTrainingBytes = int64_t{1} << 30;

absl::StatusOr<std::shared_ptr<const io::InputFile>> OpenModelFile(const std::string& path,
                                                                   FileSystem& files) {
  MILL_ASSIGN_OR_RETURN(const auto info, files.Stat(path, FileSystem::Links::kFollow));
  if (!info) {
    const bool is_link =
        files.Stat(path, FileSystem::Links::kDontFollow).value_or(std::nullopt).has_value();
    return ModelError(path, is_link ? ": it is a link to a file that does not exist"
                                    : ": no such file; check the path");
  }
  if (info->is_folder()) return ModelError(path, ": it is a folder; name a model in it");
  if (!info->is_regular()) {
    return ModelError(path, ": it is a pipe or a device; save the model to a file first");
  }
  return io::InputFile::Open(path, io::InputFile::Keep::kAlways, files);
}

class Loader {
 public:
  // `path` is where the model lies, or would lie, beside its data; empty if that is not known.
  Loader(std::shared_ptr<const ByteSource> file, const std::string& path,
         const LoadOptions& options)
      : file_(std::move(file)),
        has_folder_(!path.empty()),
        files_(*options.file_system),
        reader_(file_),
        external_(path, options.allow_absent_data, files_) {}

  absl::StatusOr<LoadedModel> Load() && {
    onnx::ModelProto proto;
    MILL_RETURN_IF_ERROR(ReadProto(proto));
    return std::move(*this).Adopt(proto);
  }

  absl::StatusOr<LoadedModel> Adopt(onnx::ModelProto& proto) && {
    if (!proto.has_graph())
      return ModelError("it is truncated, or not an ONNX model: it holds no graph");
    MILL_RETURN_IF_ERROR(AttachSidecar(proto));
    MILL_RETURN_IF_ERROR(EmbedTrainingTensors(proto));
    MILL_ASSIGN_OR_RETURN(loaded_.model, ModelFromProto(proto, [&](const onnx::TensorProto& it) {
                            return Resolve(it);
                          }));
    MILL_RETURN_IF_ERROR(reader_.CheckAllResolved());
    MILL_RETURN_IF_ERROR(CompleteOpsets(*loaded_.model));
    MILL_RETURN_IF_ERROR(VerifyStructure(*loaded_.model));
    MILL_RETURN_IF_ERROR(io::FunctionIndex(*loaded_.model).Verify());
    for (const auto& [path, file] : external_.opened()) {
      loaded_.files.push_back({SourceFile::Role::kData, path, file->info()});
    }
    loaded_.absent_files = external_.absent_paths();
    if (const size_t count = loaded_.absent_files.size(); count > 0) {
      Warn("the data file '", loaded_.absent_files[0], "' is missing or incomplete",
           count > 1 ? absl::StrCat(", as are ", count - 1, " more") : "");
    }
    return std::move(loaded_);
  }

 private:
  template <typename... Parts>
  void Warn(const Parts&... parts) {
    loaded_.warnings.push_back(absl::StrCat(file_->name(), ": ", parts...));
  }

  absl::Status ReadProto(onnx::ModelProto& proto) {
    MILL_ASSIGN_OR_RETURN(const bool is_binary, io::StartsAsBinaryModel(*file_));
    if (IsTextPath(file_->name()) && !is_binary) {
      MILL_RETURN_IF_ERROR(io::RefusePlaceholder(*file_));
      std::string text(file_->size(), '\0');
      MILL_RETURN_IF_ERROR(file_->ReadAt(0, file_->size(), text.data()));
      return io::ParseProtoText(text, proto);
    }
    MILL_RETURN_IF_ERROR(io::RefuseForeignFile(*file_));
    return reader_.Read(proto);
  }

  absl::StatusOr<StoredTensor> Resolve(const onnx::TensorProto& proto) {
    if (io::ModelReader::WasLeftBehind(proto)) return reader_.Resolve(proto);
    MILL_ASSIGN_OR_RETURN(Tensor tensor, ResolveExternal(proto));
    return StoredTensor{.tensor = std::move(tensor)};
  }

  // The working folder may well hold another model's data under the same name.
  absl::StatusOr<Tensor> ResolveExternal(const onnx::TensorProto& proto) {
    if (has_folder_) return external_.Resolve(proto);
    return ModelError("it is in a data file; load the model with the `folder` that holds that");
  }

  // A model and its sidecar may have been renamed together, so the usual name is tried too.
  absl::Status AttachSidecar(onnx::ModelProto& proto) {
    const std::optional<io::SidecarMark> mark = io::TakeSidecarMark(proto);
    std::vector<std::string> paths = {file_->name() + io::kSidecarExtension};
    if (mark) paths.insert(paths.begin(), external_.Locate(mark->location).value_or(paths[0]));
    std::string problem;
    for (const std::string& path : paths) {
      if (const auto info = FindFile(path, files_); !info || !info->is_regular()) continue;
      const auto sidecar = io::InputFile::Open(path, io::InputFile::Keep::kAlways, files_);
      if (!mark && !(sidecar.ok() && io::LooksLikeSidecar(**sidecar))) continue;
      MILL_RETURN_IF_ERROR(sidecar.status());
      std::optional<std::string> mismatch = "it is stale: the model does not name it";
      if (mark) {
        MILL_ASSIGN_OR_RETURN(mismatch, io::FindSidecarMismatch(**sidecar, *mark, proto));
      }
      if (!mismatch) {
        loaded_.files.push_back({SourceFile::Role::kMetadata, path, (*sidecar)->info()});
        return io::AttachMetadata(**sidecar, proto);
      }
      if (problem.empty()) problem = absl::StrCat("'", path, "' is ignored, because ", *mismatch);
    }
    if (mark && problem.empty()) {
      problem = absl::StrCat("'", paths[0], "' is missing, so the model loads without it");
    }
    if (!problem.empty()) Warn("the metadata sidecar ", problem);
    return absl::OkStatus();
  }

  // The saver doesn't look into training graphs, so they must not point into the input's files.
  absl::Status EmbedTrainingTensors(onnx::ModelProto& proto) {
    absl::Status status;
    int64_t bytes = 0;
    const auto embed = [&](onnx::TensorProto& it) -> absl::Status {
      if (it.data_location() != onnx::TensorProto::EXTERNAL) return absl::OkStatus();
      MILL_ASSIGN_OR_RETURN(const Tensor tensor, ResolveExternal(it));
      if (dynamic_cast<const io::AbsentSource*>(tensor.range()->source.get()))
        return absl::OkStatus();
      bytes += tensor.byte_size();
      if (bytes > kMostTrainingBytes) return absl::OkStatus();
      MILL_ASSIGN_OR_RETURN(*it.mutable_raw_data(), tensor.ReadAll());
      it.clear_data_location();
      it.clear_external_data();
      return absl::OkStatus();
    };
    const auto visit = [&](onnx::TensorProto& it) {
      status.Update(InContext(absl::StrCat("tensor '", it.name(), "'"), embed(it)));
    };
    for (onnx::TrainingInfoProto& info : *proto.mutable_training_info()) {
      bytes += static_cast<int64_t>(info.ByteSizeLong());
      if (info.has_initialization())
        io::ForEach<onnx::TensorProto>(*info.mutable_initialization(), visit);
      if (info.has_algorithm()) io::ForEach<onnx::TensorProto>(*info.mutable_algorithm(), visit);
    }
    if (bytes <= kMostTrainingBytes) return status;
    return ModelError("its training_info is over 1 GiB, which is more than we can carry along");
  }

  absl::Status CompleteOpsets(Model& model) {
    if (model.opsets.empty()) {
      // The first two IR versions had no imports, and one opset.
      if (model.ir_version != 1 && model.ir_version != 2) {
        return ModelError("it is truncated, or was built without opset_import: it lists no opset");
      }
      model.SetOpset("", 1);
    }
    for (const Opset& missing : io::MissingImports(model)) {
      model.opsets.push_back(missing);
      Warn("opset_import lacks ", missing.domain, ", so version ", missing.version, " is assumed");
    }
    return absl::OkStatus();
  }

  std::shared_ptr<const ByteSource> file_;
  bool has_folder_;
  FileSystem& files_;
  io::ModelReader reader_;
  io::ExternalFiles external_;
  LoadedModel loaded_;
};

std::string PlaceIn(const std::string& folder) {
  return folder.empty() ? "" : JoinPath(folder, kPathless);
}

}  // namespace

int64_t LoadedModel::total_bytes() const {
  absl::btree_set<FileId> counted;
  int64_t total = 0;
  for (const SourceFile& file : files) {
    if (counted.insert(file.info.id).second) total += file.info.size;
  }
  return total;
}

std::string LoadedModel::name() const {
  const auto own = std::ranges::find(files, SourceFile::Role::kModel, &SourceFile::role);
  return own == files.end() ? kPathless : own->path;
}

absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const LoadOptions& options) {
  MILL_ASSIGN_OR_RETURN(auto file, OpenModelFile(path, *options.file_system));
  absl::StatusOr<LoadedModel> loaded = Loader(file, path, options).Load();
  if (!loaded.ok()) return InContext(path, loaded.status());
  loaded->files.insert(loaded->files.begin(), {SourceFile::Role::kModel, path, file->info()});
  return loaded;
}

absl::StatusOr<LoadedModel> LoadModel(std::shared_ptr<const ByteSource> bytes,
                                      const std::string& folder) {
  absl::StatusOr<LoadedModel> loaded = Loader(std::move(bytes), PlaceIn(folder), {}).Load();
  if (!loaded.ok()) return InContext(kPathless, loaded.status());
  return loaded;
}

absl::StatusOr<LoadedModel> LoadModel(onnx::ModelProto& proto, const std::string& folder) {
  absl::StatusOr<LoadedModel> loaded =
      Loader(std::make_shared<io::MemorySource>(""), PlaceIn(folder), {}).Adopt(proto);
  if (!loaded.ok()) return InContext(kPathless, loaded.status());
  return loaded;
}

}  // namespace onnxmill::internal
