// The worker: the program in which ONNX Runtime runs. Its standard input is a socket to onnxmill.
// It links nothing but the C library, since it is carried inside onnxmill's binaries, and has no
// folder from which to find another.

#include <dirent.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <new>
#include <thread>

#include "runtime/worker/protocol.h"
#include "runtime/worker/server.h"

namespace onnxmill::internal {
namespace {

constexpr int kWatchMilliseconds = 200;

// The caller's pipes and locks must not stay open for the worker's sake.
void CloseInheritedFiles() {
  DIR* folder = opendir("/proc/self/fd");
  if (!folder) return;
  while (const dirent* entry = readdir(folder)) {
    const int file = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (file > STDERR_FILENO && file != dirfd(folder)) close(file);
  }
  closedir(folder);
}

// Ends the worker with its parent, even in the middle of a run. The socket alone would not tell,
// since a fork of the parent may hold it open. PR_SET_PDEATHSIG would come too early, when the
// parent's thread ends.
[[noreturn]] void EndWith(pid_t parent) {
  pollfd socket = {STDIN_FILENO, POLLRDHUP, 0};
  while (poll(&socket, 1, kWatchMilliseconds) <= 0 && getppid() == parent) {
  }
  _exit(0);
}

}  // namespace
}  // namespace onnxmill::internal

int main(int, char** argv) {
  namespace mill = onnxmill::internal;
  prctl(PR_SET_NAME, argv[0]);
  const rlimit no_core_file = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  mill::CloseInheritedFiles();
  // Whatever a kernel prints must stay out of the caller's --json.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::set_new_handler([] { _exit(mill::kWorkerOutOfMemory); });
  std::thread(mill::EndWith, getppid()).detach();
  mill::AnswerRequests(STDIN_FILENO);
  _exit(0);
}
