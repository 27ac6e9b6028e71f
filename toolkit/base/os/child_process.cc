#include "toolkit/base/os/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <new>

#include "toolkit/base/log.h"
#include "toolkit/base/os/process_memory.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

constexpr int kPollMilliseconds = 20;
constexpr int kOutOfMemoryStatus = 4;
constexpr int kExceptionStatus = 5;

void WriteAll(int pipe, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(pipe, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) _exit(kExceptionStatus);
    if (written > 0) bytes.remove_prefix(written);
  }
}

// Leaves by _exit, since what the parent would flush or remove on its way out is the parent's.
[[noreturn]] void BeChild(absl::FunctionRef<void(ChildProcess::Send)> work, int pipe, int parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kExceptionStatus);
  try {
    work([pipe](std::string_view message) {
      const uint64_t size = message.size();
      WriteAll(pipe, {reinterpret_cast<const char*>(&size), sizeof size});
      WriteAll(pipe, message);
    });
    _exit(0);
  } catch (const std::bad_alloc&) {
    _exit(kOutOfMemoryStatus);
  } catch (const std::exception& error) {
    Log(LogLevel::kError, error.what());
    _exit(kExceptionStatus);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    absl::FunctionRef<void(Send)> work, Limits limits) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return IoError("can't make a pipe: ", std::strerror(errno));
  const int parent = getpid();
  const int pid = fork();
  const int error = errno;
  if (pid == 0) {
    close(ends[0]);
    BeChild(work, ends[1], parent);
  }
  close(ends[1]);
  if (pid > 0) return std::unique_ptr<ChildProcess>(new ChildProcess(pid, ends[0], limits));
  close(ends[0]);
  return IoError("can't start a process: ", std::strerror(error));
}

ChildProcess::~ChildProcess() {
  if (!has_ended()) Stop(Ending::kCrashed, "");
}

void ChildProcess::Poll(const std::vector<ChildProcess*>& children) {
  std::vector<pollfd> pipes;
  pipes.reserve(children.size());
  for (const ChildProcess* child : children) pipes.push_back({child->pipe_, POLLIN, 0});
  poll(pipes.data(), pipes.size(), kPollMilliseconds);
  for (size_t i = 0; i < children.size(); ++i) {
    if (pipes[i].revents != 0) {
      children[i]->Receive();
    } else if (!children[i]->has_ended()) {
      children[i]->Enforce();
    }
  }
}

void ChildProcess::Receive() {
  char bytes[1 << 16];
  const ssize_t count = read(pipe_, bytes, sizeof bytes);
  if (count > 0) received_.append(bytes, count);
  if (count > 0 || (count < 0 && errno == EINTR)) return;
  const ProcessEnding how = AwaitEnd();
  if (!how.signal.empty()) {
    ending_ = how.was_killed ? Ending::kOutOfMemory : Ending::kCrashed;
    cause_ = "was ended by signal " + how.signal;
  } else if (how.exit_status == kOutOfMemoryStatus) {
    ending_ = Ending::kOutOfMemory;
    cause_ = "ran out of memory";
  } else if (how.exit_status != 0) {
    ending_ = Ending::kCrashed;
    cause_ = absl::StrCat("ended with status ", how.exit_status);
  }
}

void ChildProcess::Enforce() {
  if (limits_.seconds > 0 && Elapsed() > limits_.seconds) {
    Stop(Ending::kTimedOut, absl::StrCat("ran longer than ", limits_.seconds, " s"));
  } else if (limits_.memory > 0 && PrivateMemory(pid_) > limits_.memory) {
    Stop(Ending::kOutOfMemory, "took more than " + FormatByteSize(limits_.memory) + " of memory");
  }
}

void ChildProcess::Stop(Ending ending, std::string cause) {
  KillProcess(pid_);
  AwaitEnd();
  ending_ = ending;
  hit_limit_ = true;
  cause_ = std::move(cause);
}

ProcessEnding ChildProcess::AwaitEnd() {
  ProcessEnding how = Reap(pid_, /*waits=*/true).value_or(ProcessEnding());
  close(std::exchange(pipe_, -1));
  pid_ = 0;
  seconds_ = Elapsed();
  return how;
}

double ChildProcess::Elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

std::vector<std::string> ChildProcess::messages() const {
  std::vector<std::string> messages;
  uint64_t size = 0;
  for (std::string_view rest = received_; rest.size() >= sizeof size; rest.remove_prefix(size)) {
    std::memcpy(&size, rest.data(), sizeof size);
    rest.remove_prefix(sizeof size);
    if (size > rest.size()) break;
    messages.emplace_back(rest.substr(0, size));
  }
  return messages;
}

}  // namespace onnxmill::internal
