#include "runtime/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "io/file_system.h"
#include "toolkit/base/status.h"

// See worker/image.S.
extern "C" const char onnxmill_worker_begin[], onnxmill_worker_end[];

namespace onnxmill::internal {
namespace {

constexpr char kName[] = "onnxmill-worker";
// MFD_EXEC, which Linux knows since 6.3 and may then insist on.
constexpr unsigned kExecutableMemoryFile = 0x10;

std::string_view Image() { return {onnxmill_worker_begin, onnxmill_worker_end}; }

// A copy that can't collide with the worker's standard streams, even where ours are closed.
int AboveStandardStreams(int file) { return fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }

absl::StatusOr<int> Spawn(const std::string& path, int socket) {
  const int input = AboveStandardStreams(socket);
  if (input < 0) return IoError(std::strerror(errno));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);

  // Ctrl-C goes to the whole process group. What it means is for the caller to decide.
  sigset_t blocked, all;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&blocked, signal);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string name = kName;
  char* const arguments[] = {name.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, path.c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(input);
  if (error != 0) return IoError(path, ": ", std::strerror(error));
  return pid;
}

}  // namespace

absl::StatusOr<int> SpawnWorkerFromMemory(int socket) {
  int created = memfd_create(kName, MFD_CLOEXEC | kExecutableMemoryFile);
  if (created < 0 && errno == EINVAL) created = memfd_create(kName, MFD_CLOEXEC);
  if (created < 0) return IoError(std::strerror(errno));
  const int file = AboveStandardStreams(created);
  close(created);
  if (file < 0) return IoError(std::strerror(errno));
  const absl::Cleanup closer = [file] { close(file); };
  for (std::string_view rest = Image(); !rest.empty();) {
    const ssize_t written = write(file, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return IoError(std::strerror(errno));
    if (written > 0) rest.remove_prefix(written);
  }
  return Spawn(absl::StrCat("/proc/self/fd/", file), socket);
}

absl::StatusOr<int> SpawnWorkerFromFile(int socket, const std::string& temp_dir) {
  MILL_ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Make(temp_dir));
  const std::string path = JoinPath(folder->path(), kName);
  MILL_ASSIGN_OR_RETURN(std::unique_ptr<File> file, RealFileSystem().Create(path));
  MILL_RETURN_IF_ERROR(file->WriteAt(0, Image()));
  MILL_RETURN_IF_ERROR(file->SetPermissions(0700));
  file.reset();  // A file that is open for writing can't be run.
  return Spawn(path, socket);
}

}  // namespace onnxmill::internal
