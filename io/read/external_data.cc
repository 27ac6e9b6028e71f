#include "io/read/external_data.h"

#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "io/read/foreign_file.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/tensor_proto.h"

namespace onnxmill::internal::io {
namespace {

// Far beyond any file, and small enough that sums don't overflow.
constexpr int64_t kMostBytes = int64_t{1} << 61;

struct Reference {
  std::string location;
  int64_t offset = 0;
  int64_t length = 0;  // 0 if none is given.
};

absl::StatusOr<Reference> ReferenceOf(const onnx::TensorProto& proto) {
  Reference reference;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") reference.location = entry.value();
    if ((entry.key() != "offset" && entry.key() != "length") || entry.value().empty()) continue;
    int64_t& number = entry.key() == "offset" ? reference.offset : reference.length;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0 || number > kMostBytes) {
      return ModelError("its ", entry.key(), " '", entry.value(), "' is not a number of bytes");
    }
  }
  if (reference.location.empty()) return ModelError("it is external, but has no location");
  return reference;
}

bool LeavesFolder(std::string_view location) {
  const bool has_drive = location.size() > 2 && location.substr(1, 2) == ":/";
  if (location.starts_with('/') || has_drive) return true;
  int depth = 0;
  for (const std::string_view part : absl::StrSplit(location, '/', absl::SkipEmpty())) {
    if (part != ".") depth += part == ".." ? -1 : 1;
    if (depth < 0) return true;
  }
  return false;
}

bool IsUnder(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(JoinPath(folder, ""));
}

absl::Status ExplainAbsence(const std::string& path, const InputFile* file, int64_t end) {
  if (!file) {
    return ModelError("its data file '", path, "' does not exist; put it beside the model");
  }
  MILL_RETURN_IF_ERROR(
      InContext(absl::StrCat("its data file '", path, "' is too short"), RefusePlaceholder(*file)));
  return ModelError("its data file '", path, "' is too short: the tensor ends at byte ", end,
                    ", but the file has ", file->size(), "; download or copy it again");
}

}  // namespace

bool BelongsToFolder(const std::string& real_path, const std::string& real_folder) {
  const std::string blobs = FolderOf(real_path);
  return IsUnder(real_path, real_folder) ||
         (NameOf(blobs) == "blobs" && IsUnder(real_folder, JoinPath(FolderOf(blobs), "snapshots")));
}

ExternalFiles::ExternalFiles(const std::string& model_path, bool allow_absent, FileSystem& files)
    : folder_(FolderOf(model_path)),
      real_folder_(files.RealPath(folder_).value_or("")),
      allow_absent_(allow_absent),
      files_(files) {
  if (const auto real = files.RealPath(model_path); real.ok())
    folder_of_real_file_ = FolderOf(*real);
}

absl::StatusOr<std::string> ExternalFiles::Locate(const std::string& location) const {
  const std::string with_slashes = absl::StrReplaceAll(location, {{"\\", "/"}});
  if (location.find('\0') != std::string::npos || LeavesFolder(with_slashes) ||
      LeavesFolder(location)) {
    return ModelError("its location '", location, "' is outside the model's folder, which is ",
                      "not allowed; keep the data beside the model, under a relative path");
  }
  for (const std::string* folder : {&folder_, &folder_of_real_file_}) {
    for (const std::string* name : {&location, &with_slashes}) {
      std::string path = JoinPath(*folder, *name);
      MILL_ASSIGN_OR_RETURN(const auto info, files_.Stat(path, FileSystem::Links::kFollow));
      if (!info) continue;
      MILL_ASSIGN_OR_RETURN(const std::string real, files_.RealPath(path));
      if (!info->is_regular()) return ModelError("its location '", path, "' is not a regular file");
      if (BelongsToFolder(real, real_folder_) || IsUnder(real, folder_of_real_file_)) return path;
      return ModelError("its location '", location, "' is a link to '", real, "', outside the ",
                        "model's folder, which is not allowed; replace the link with a copy");
    }
  }
  return JoinPath(folder_, with_slashes);
}

absl::StatusOr<ExternalFiles::Entry*> ExternalFiles::Open(const std::string& location) {
  if (const auto known = by_location_.find(location); known != by_location_.end()) {
    return &known->second;
  }
  Entry entry;
  MILL_ASSIGN_OR_RETURN(entry.path, Locate(location));
  if (const auto info = FindFile(entry.path, files_)) {
    std::shared_ptr<const InputFile>& file = by_id_[info->id];
    if (!file) {
      MILL_ASSIGN_OR_RETURN(file, InputFile::Open(entry.path, InputFile::Keep::kIfFew, files_));
    }
    entry.file = file;
    opened_.push_back({entry.path, file});
  }
  return &(by_location_[location] = std::move(entry));
}

absl::StatusOr<Tensor> ExternalFiles::Resolve(const onnx::TensorProto& proto) {
  MILL_ASSIGN_OR_RETURN(Dims dims, DimsOf(proto));
  MILL_ASSIGN_OR_RETURN(const Reference reference, ReferenceOf(proto));
  const auto type = static_cast<DataType>(proto.data_type());
  if (type == DataType::kUndefined) return ModelError("it has no element type");
  if (type == DataType::kString) return ModelError("strings can't be kept in a data file");
  MILL_ASSIGN_OR_RETURN(Entry * entry, Open(reference.location));

  int64_t size = PackedBytes(type, ElementCount(dims));
  if (BitWidth(type) == 0) {
    const int64_t rest = entry->file ? entry->file->size() - reference.offset : 0;
    size = reference.length != 0 ? reference.length : std::max<int64_t>(rest, 0);
  } else if (reference.length != 0 && reference.length != size) {
    return ModelError("its length in '", entry->path, "' is given as ", reference.length,
                      " bytes, but ", TypeName(type), "[", absl::StrJoin(dims, ","), "] needs ",
                      size);
  }
  if (entry->file && reference.offset + size <= entry->file->size()) {
    return Tensor::FromRange(type, std::move(dims), {entry->file, reference.offset}, size);
  }
  if (!allow_absent_)
    return ExplainAbsence(entry->path, entry->file.get(), reference.offset + size);
  if (!entry->stand_in) {
    entry->stand_in = std::make_shared<AbsentSource>(entry->path);
    absent_paths_.push_back(entry->path);
  }
  return Tensor::FromRange(type, std::move(dims), {entry->stand_in, reference.offset}, size);
}

}  // namespace onnxmill::internal::io
