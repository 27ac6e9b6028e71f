#include "runtime/worker_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "runtime/library_path.h"
#include "runtime/process_memory.h"
#include "runtime/spawn.h"
#include "runtime/values.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

// No lock, which a fork could inherit held.
struct StandBy {
  ~StandBy() { delete worker.exchange(nullptr); }
  std::atomic<WorkerProcess*> worker = nullptr;
} stand_by;

std::string OneLine(std::string_view message) {
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(message), {{"\n", " "}});
}

absl::Status ExplainEnding(int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    if (WEXITSTATUS(wait_status) == kWorkerOutOfMemory)
      return IoError("ONNX Runtime is out of memory");
    return ModelError("ONNX Runtime crashed with exit status ", WEXITSTATUS(wait_status));
  }
  const int signal = WTERMSIG(wait_status);
  if (signal == SIGKILL) return IoError("ONNX Runtime was killed, most likely for want of memory");
  // It maps the weights.
  if (signal == SIGBUS) {
    return IoError(
        "a file of the model was cut short, or could not be read, while ONNX Runtime ran it");
  }
  return ModelError("ONNX Runtime crashed with signal ", signal, " (", strsignal(signal), ")");
}

}  // namespace

WorkerProcess::WorkerProcess(int pid, int socket)
    : pid_(pid),
      owner_(getpid()),
      socket_(socket),
      channel_(socket, [this] { return KeepWaiting(); }) {}

WorkerProcess::~WorkerProcess() {
  // In a fork, even the number of the socket may have been given to another file.
  if (getpid() != owner_) return;
  Kill();
  close(socket_);
}

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(const RuntimeOptions& options,
                                                                    const std::string& temp_dir,
                                                                    Resources& resources) {
  const bool suits_any_job =
      options.library.empty() && options.custom_ops.empty() && options.memory_limit == 0;
  if (auto worker = suits_any_job ? TakeFromStandBy(resources) : nullptr) return worker;

  constexpr std::string_view kContext = "can't start a process for ONNX Runtime";
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return IoError(kContext, ": ", std::strerror(errno));
  absl::StatusOr<int> pid = SpawnWorkerFromMemory(ends[1]);
  if (!pid.ok()) pid = SpawnWorkerFromFile(ends[1], temp_dir);
  close(ends[1]);
  if (!pid.ok()) {
    close(ends[0]);
    return InContext(kContext, pid.status());
  }
  std::unique_ptr<WorkerProcess> worker(new WorkerProcess(*pid, ends[0]));
  worker->resources_ = &resources;
  worker->memory_limit_ = options.memory_limit;
  worker->suits_any_job_ = suits_any_job;
  MILL_RETURN_IF_ERROR(worker->Load(options));
  return worker;
}

std::unique_ptr<WorkerProcess> WorkerProcess::TakeFromStandBy(Resources& resources) {
  std::unique_ptr<WorkerProcess> worker(stand_by.worker.exchange(nullptr));
  if (!worker || worker->owner_ != getpid()) return nullptr;
  worker->resources_ = &resources;
  worker->Request(WorkerRequest::kPing);
  return worker->Await().ok() ? std::move(worker) : nullptr;
}

void WorkerProcess::Dismiss(std::unique_ptr<WorkerProcess> worker) {
  if (!worker || !worker->suits_any_job_ || worker->owner_ != getpid()) return;
  worker->resources_ = nullptr;
  worker->Request(WorkerRequest::kStandBy).Flush();
  if (worker->is_alive()) delete stand_by.worker.exchange(worker.release());
}

absl::Status WorkerProcess::Load(const RuntimeOptions& options) {
  const std::string path =
      options.library.empty() ? OwnRuntimeLibrary() : UsersLibrary(options.library);
  Request(WorkerRequest::kLoad).PutText(path);
  channel_.PutInts(SharedTypeWidths());
  const absl::StatusOr<std::string> refusal = AwaitRefusal();
  if (!refusal.ok() && !absl::IsFailedPrecondition(refusal.status())) return refusal.status();
  if (!refusal.ok() || !refusal->empty()) {
    return IoError("can't use ", path,
                   " as ONNX Runtime: ", refusal.ok() ? *refusal : refusal.status().message(),
                   "; give --runtime-lib the path of a libonnxruntime.so of version 1.14 or later");
  }
  version_ = channel_.GetText();
  return CheckAlive();
}

Channel& WorkerProcess::Request(WorkerRequest request) {
  channel_.PutInt(static_cast<int64_t>(request));
  return channel_;
}

absl::StatusOr<std::string> WorkerProcess::AwaitRefusal() {
  channel_.Flush();
  // Failures come back as statuses too, so the log is for debugging alone.
  for (const std::string& line : channel_.GetTexts())
    Log(LogLevel::kDebug, absl::StrCat("ONNX Runtime: ", line));
  const std::string refusal = channel_.GetText();
  MILL_RETURN_IF_ERROR(CheckAlive());
  return OneLine(refusal);
}

absl::Status WorkerProcess::Await() {
  MILL_ASSIGN_OR_RETURN(const std::string refusal, AwaitRefusal());
  if (refusal.empty()) return absl::OkStatus();
  if (absl::StrContains(refusal, "bad_alloc")) return IoError("ONNX Runtime is out of memory");
  return ModelError("ONNX Runtime says: ", refusal);
}

absl::Status WorkerProcess::CheckAlive() {
  if (channel_.ok() || !ending_.ok()) return ending_;
  // A process that has begun to die keeps its own cause.
  Kill();
  ending_ = ExplainEnding(*wait_status_);
  Log(LogLevel::kInfo, ending_.message());
  return ending_;
}

bool WorkerProcess::KeepWaiting() {
  if (resources_) ending_ = resources_->CheckCancelled();
  if (ending_.ok() && memory_limit_ > 0 &&
      PrivateMemory(pid_) + PrivateMemory(owner_) > memory_limit_) {
    ending_ = absl::ResourceExhaustedError("ONNX Runtime took more than " +
                                           FormatByteSize(memory_limit_) + " of memory");
  }
  if (!ending_.ok()) Kill();
  // A fork on another thread may have caught a copy of its end of the socket.
  return !HasEnded(WNOHANG);
}

// A caller that reaps all its children leaves us no status.
bool WorkerProcess::HasEnded(int wait_flags) {
  while (!wait_status_) {
    int status = 0;
    const int found = waitpid(pid_, &status, wait_flags);
    if (found == 0) return false;
    if (found > 0 || errno != EINTR) wait_status_ = status;
  }
  return true;
}

// Asking first makes sure that the process id is still the worker's.
void WorkerProcess::Kill() {
  if (HasEnded(WNOHANG)) return;
  kill(pid_, SIGKILL);
  HasEnded(0);
}

}  // namespace onnxmill::internal
