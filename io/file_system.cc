#include "io/file_system.h"

#include <random>
#include <ranges>
#include <tuple>

#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

std::string_view WithoutTrailingSlashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

std::string DraftIn(std::string_view folder) {
  return JoinPath(folder, ".onnxmill-draft-" + RandomDigits());
}

absl::Status CheckReplaceable(const std::string& path, FileSystem& files) {
  const std::optional<FileInfo> old = FindFile(path, files);
  if (!old || old->is_regular()) return absl::OkStatus();
  return IoError("can't write '", path, "': it is not a regular file");
}

absl::Status WriteAndSync(const std::string& path, std::string_view contents, FileSystem& files) {
  MILL_ASSIGN_OR_RETURN(const auto file, files.Create(path));
  MILL_RETURN_IF_ERROR(file->WriteAt(0, contents));
  return file->Sync();
}

}  // namespace

std::string FolderOf(std::string_view path) {
  path = WithoutTrailingSlashes(path);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(WithoutTrailingSlashes(path.substr(0, slash + 1)));
}

std::string NameOf(std::string_view path) {
  path = WithoutTrailingSlashes(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  if (folder.empty() || folder == ".") return std::string(name);
  return absl::StrCat(folder, folder.ends_with('/') ? "" : "/", name);
}

std::optional<FileInfo> FindFile(const std::string& path, FileSystem& files) {
  return files.Stat(path, FileSystem::Links::kFollow).value_or(std::nullopt);
}

bool IsFolder(const std::string& path) {
  const std::optional<FileInfo> info = FindFile(path);
  return info && info->is_folder();
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path, FileSystem& files) {
  MILL_ASSIGN_OR_RETURN(const auto file, files.Open(path));
  MILL_ASSIGN_OR_RETURN(const FileInfo info, file->Stat());
  if (!info.is_regular()) return IoError("can't read '", path, "': it is not a regular file");
  std::string contents(info.size, '\0');
  MILL_RETURN_IF_ERROR(file->ReadAt(0, info.size, contents.data()));
  return contents;
}

absl::Status CheckWritable(const std::string& path, FileSystem& files) {
  MILL_RETURN_IF_ERROR(CheckReplaceable(path, files));
  // The missing folders are tried inside a draft folder, since another job may start to use them.
  std::string folder = FolderOf(path);
  std::string rest = NameOf(path);
  for (; folder != FolderOf(folder); folder = FolderOf(folder)) {
    if (files.Stat(folder, FileSystem::Links::kDontFollow).value_or(std::nullopt)) break;
    if (NameOf(folder) != "..") rest = JoinPath(NameOf(folder), rest);
  }
  const std::string draft = DraftIn(folder);
  absl::Status status = WriteSmallFile(JoinPath(draft, rest), "\n", files);
  std::ignore = RemoveTree(draft, files);
  if (status.ok()) return status;
  // The message ends with the cause, and the draft's name would only confuse.
  const std::string_view message = status.message();
  const size_t cause = message.rfind("': ");
  return IoError("can't write '", path,
                 cause == std::string_view::npos ? absl::StrCat("': ", message)
                                                 : std::string(message.substr(cause)));
}

absl::Status WriteSmallFile(const std::string& path, std::string_view contents, FileSystem& files) {
  MILL_RETURN_IF_ERROR(CheckReplaceable(path, files));
  MILL_RETURN_IF_ERROR(MakeFolders(FolderOf(path), files).status());
  const std::string draft = DraftIn(FolderOf(path));
  absl::Status status = WriteAndSync(draft, contents, files);
  if (status.ok()) status = files.Rename(draft, path);
  if (!status.ok()) std::ignore = files.Remove(draft);
  return InContext(path, status);
}

absl::StatusOr<std::vector<std::string>> MakeFolders(const std::string& path, FileSystem& files) {
  std::vector<std::string> missing;
  for (std::string folder = path;; folder = FolderOf(folder)) {
    MILL_ASSIGN_OR_RETURN(const auto info, files.Stat(folder, FileSystem::Links::kFollow));
    if (info && !info->is_folder()) return IoError("'", folder, "' is a file, not a folder");
    if (info || folder == FolderOf(folder)) break;
    missing.push_back(folder);
  }
  std::vector<std::string> made;
  for (const std::string& folder : std::views::reverse(missing)) {
    const absl::StatusOr<bool> is_new = files.MakeFolder(folder, 0777);
    if (!is_new.ok()) {
      for (const std::string& ours : std::views::reverse(made)) std::ignore = files.Remove(ours);
      return is_new.status();
    }
    if (*is_new) made.push_back(folder);
  }
  return made;
}

absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path, FileSystem& files) {
  return files.List(path);
}

absl::Status RemoveTree(const std::string& path, FileSystem& files) {
  MILL_ASSIGN_OR_RETURN(const auto info, files.Stat(path, FileSystem::Links::kDontFollow));
  if (!info) return absl::OkStatus();
  if (info->is_folder()) {
    MILL_ASSIGN_OR_RETURN(const auto names, files.List(path));
    // Backwards, so that a mark whose name starts with a dot outlasts what it marks.
    for (const std::string& name : std::views::reverse(names)) {
      MILL_RETURN_IF_ERROR(RemoveTree(JoinPath(path, name), files));
    }
  }
  return files.Remove(path);
}

std::string RandomDigits() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

}  // namespace onnxmill::internal
