#include "io/temporary_folder.h"

#include <cstdlib>
#include <tuple>

#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr std::string_view kTemporaryPrefix = "onnxmill-temp-";
// Locked before it gets this name, so a folder in which it is not locked was abandoned. The lock of
// the folder itself is for the saves that go there.
constexpr std::string_view kInUseMark = ".in-use";

void ClearAbandonedFolders(const std::string& parent, FileSystem& files) {
  for (const std::string& name : files.List(parent).value_or(std::vector<std::string>())) {
    const std::string path = JoinPath(parent, name);
    if (!name.starts_with(kTemporaryPrefix)) continue;
    const auto mark = files.Open(JoinPath(path, kInUseMark));
    if (mark.ok() && (*mark)->TryLock()) std::ignore = RemoveTree(path, files);
  }
}

}  // namespace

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
