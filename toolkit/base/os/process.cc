#include "toolkit/base/os/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// MFD_EXEC, which Linux knows since 6.3 and may then insist on.
constexpr unsigned kExecutableMemoryFile = 0x10;

// A copy that can't collide with the program's standard streams, even where ours are closed.
int AboveStandardStreams(int file) { return fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }

}  // namespace

int CurrentProcess() { return getpid(); }

absl::StatusOr<std::array<int, 2>> MakeSocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return IoError(std::strerror(errno));
  return ends;
}

void CloseSocket(int socket) { close(socket); }

absl::StatusOr<int> Spawn(const std::string& path, std::string name, int socket) {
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

  char* const arguments[] = {name.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, path.c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(input);
  if (error != 0) return IoError(path, ": ", std::strerror(error));
  return pid;
}

absl::StatusOr<int> SpawnFromMemory(std::string_view image, const std::string& name, int socket) {
  int created = memfd_create(name.c_str(), MFD_CLOEXEC | kExecutableMemoryFile);
  if (created < 0 && errno == EINVAL) created = memfd_create(name.c_str(), MFD_CLOEXEC);
  if (created < 0) return IoError(std::strerror(errno));
  const int file = AboveStandardStreams(created);
  close(created);
  if (file < 0) return IoError(std::strerror(errno));
  const absl::Cleanup closer = [file] { close(file); };
  for (std::string_view rest = image; !rest.empty();) {
    const ssize_t written = write(file, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return IoError(std::strerror(errno));
    if (written > 0) rest.remove_prefix(written);
  }
  return Spawn(absl::StrCat("/proc/self/fd/", file), name, socket);
}

std::optional<ProcessEnding> Reap(int child, bool waits) {
  int status = 0;
  int found = 0;
  do {
    found = waitpid(child, &status, waits ? 0 : WNOHANG);
  } while (found < 0 && errno == EINTR);
  if (found == 0) return std::nullopt;
  if (!WIFSIGNALED(status)) return ProcessEnding{.exit_status = WEXITSTATUS(status)};
  const int signal = WTERMSIG(status);
  return ProcessEnding{.signal = absl::StrCat(signal, " (", strsignal(signal), ")"),
                       .was_killed = signal == SIGKILL,
                       .lost_mapped_file = signal == SIGBUS};
}

void KillProcess(int child) { kill(child, SIGKILL); }

}  // namespace onnxmill::internal
