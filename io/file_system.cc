#include "io/file_system.h"

#include <cstdlib>
#include <random>
#include <ranges>
#include <tuple>

#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr std::string_view kTemporaryPrefix = "onnxmill-temp-";
// Locked before it gets this name, so a folder in which it is not locked was abandoned. The lock of
// the folder itself is for the saves that go there.
constexpr std::string_view kInUseMark = ".in-use";

std::string RandomDigits() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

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

void ClearAbandonedFolders(const std::string& parent, FileSystem& files) {
  for (const std::string& name : files.List(parent).value_or(std::vector<std::string>())) {
    const std::string path = JoinPath(parent, name);
    if (!name.starts_with(kTemporaryPrefix)) continue;
    const auto mark = files.Open(JoinPath(path, kInUseMark));
    if (mark.ok() && (*mark)->TryLock()) std::ignore = RemoveTree(path, files);
  }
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

absl::StatusOr<std::unique_ptr<TemporaryFolder>> TemporaryFolder::Make(const std::string& parent,
                                                                       FileSystem& files) {
  const char* variable = std::getenv("TMPDIR");
  const std::string usual = variable && *variable ? variable : "/tmp";
  const std::string& given = parent.empty() ? usual : parent;
  MILL_RETURN_IF_ERROR(MakeFolders(given, files).status());
  MILL_ASSIGN_OR_RETURN(const std::string real, files.RealPath(given));
  ClearAbandonedFolders(real, files);

  const std::string path = JoinPath(real, absl::StrCat(kTemporaryPrefix, RandomDigits()));
  MILL_ASSIGN_OR_RETURN(const bool is_new, files.MakeFolder(path, 0700));
  if (!is_new) return IoError("can't create the folder '", path, "': it exists");
  std::unique_ptr<TemporaryFolder> folder(new TemporaryFolder(path, nullptr, files));
  const std::string mark = JoinPath(path, kInUseMark);
  MILL_ASSIGN_OR_RETURN(folder->lock_, files.Create(mark + "-soon"));
  folder->lock_->TryLock();
  MILL_RETURN_IF_ERROR(files.Rename(mark + "-soon", mark));
  return folder;
}

TemporaryFolder::TemporaryFolder(std::string path, std::unique_ptr<File> lock, FileSystem& files)
    : path_(std::move(path)), lock_(std::move(lock)), files_(files) {}

TemporaryFolder::~TemporaryFolder() { std::ignore = RemoveTree(path_, files_); }

}  // namespace onnxmill::internal
