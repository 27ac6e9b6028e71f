#include "runtime/worker_process.h"

#include <atomic>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "runtime/library_path.h"
#include "runtime/spawn.h"
#include "runtime/values.h"
#include "toolkit/base/log.h"
#include "toolkit/base/os/process_memory.h"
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

absl::Status ExplainEnding(const ProcessEnding& ending) {
  if (ending.signal.empty()) {
    if (ending.exit_status == kWorkerOutOfMemory) return IoError("ONNX Runtime is out of memory");
    return ModelError("ONNX Runtime crashed with exit status ", ending.exit_status);
  }
  if (ending.was_killed) return IoError("ONNX Runtime was killed, most likely for want of memory");
  // It maps the weights.
  if (ending.lost_mapped_file) {
    return IoError(
        "a file of the model was cut short, or could not be read, while ONNX Runtime ran it");
  }
  return ModelError("ONNX Runtime crashed with signal ", ending.signal);
}

}  // namespace

WorkerProcess::WorkerProcess(int pid, int socket)
    : pid_(pid),
      owner_(CurrentProcess()),
      socket_(socket),
      channel_(socket, [this] { return KeepWaiting(); }) {}

WorkerProcess::~WorkerProcess() {
  // In a fork, even the number of the socket may have been given to another file.
  if (CurrentProcess() != owner_) return;
  Kill();
  CloseSocket(socket_);
}

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(const RuntimeOptions& options,
                                                                    const std::string& temp_dir,
                                                                    Resources& resources) {
  const bool suits_any_job =
      options.library.empty() && options.custom_ops.empty() && options.memory_limit == 0;
  if (auto worker = suits_any_job ? TakeFromStandBy(resources) : nullptr) return worker;

  constexpr std::string_view kContext = "can't start a process for ONNX Runtime";
  const auto sockets = MakeSocketPair();
  MILL_RETURN_IF_ERROR(InContext(kContext, sockets.status()));
  const std::array<int, 2> ends = *sockets;
  absl::StatusOr<int> pid = SpawnWorkerFromMemory(ends[1]);
  if (!pid.ok()) pid = SpawnWorkerFromFile(ends[1], temp_dir);
  CloseSocket(ends[1]);
  if (!pid.ok()) {
    CloseSocket(ends[0]);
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
  if (!worker || worker->owner_ != CurrentProcess()) return nullptr;
  worker->resources_ = &resources;
  worker->Request(WorkerRequest::kPing);
  return worker->Await().ok() ? std::move(worker) : nullptr;
}

void WorkerProcess::Dismiss(std::unique_ptr<WorkerProcess> worker) {
  if (!worker || !worker->suits_any_job_ || worker->owner_ != CurrentProcess()) return;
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
  ending_ = ExplainEnding(*how_it_ended_);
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
  return !HasEnded(/*waits=*/false);
}

bool WorkerProcess::HasEnded(bool waits) {
  if (!how_it_ended_) how_it_ended_ = Reap(pid_, waits);
  return how_it_ended_.has_value();
}

// Asking first makes sure that the process id is still the worker's.
void WorkerProcess::Kill() {
  if (HasEnded(/*waits=*/false)) return;
  KillProcess(pid_);
  HasEnded(/*waits=*/true);
}

}  // namespace onnxmill::internal
