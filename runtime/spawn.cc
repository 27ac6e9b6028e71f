#include "runtime/spawn.h"

#include "io/file_system.h"
#include "io/temporary_folder.h"
#include "toolkit/base/os/process.h"
#include "toolkit/base/status.h"

// See worker/image.S.
extern "C" const char onnxmill_worker_begin[], onnxmill_worker_end[];

namespace onnxmill::internal {
namespace {

constexpr char kName[] = "onnxmill-worker";

std::string_view Image() { return {onnxmill_worker_begin, onnxmill_worker_end}; }

}  // namespace

absl::StatusOr<int> SpawnWorkerFromMemory(int socket) {
  return SpawnFromMemory(Image(), kName, socket);
}

absl::StatusOr<int> SpawnWorkerFromFile(int socket, const std::string& temp_dir) {
  MILL_ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Make(temp_dir));
  const std::string path = JoinPath(folder->path(), kName);
  MILL_ASSIGN_OR_RETURN(std::unique_ptr<File> file, RealFileSystem().Create(path));
  MILL_RETURN_IF_ERROR(file->WriteAt(0, Image()));
  MILL_RETURN_IF_ERROR(file->SetPermissions(0700));
  file.reset();  // A file that is open for writing can't be run.
  return Spawn(path, kName, socket);
}

}  // namespace onnxmill::internal
