#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/options.h"
#include "runtime/worker/channel.h"
#include "runtime/worker/protocol.h"
#include "toolkit/base/os/process.h"
#include "toolkit/base/resources.h"

namespace onnxmill::internal {

// A running worker (see worker/protocol.h) with ONNX Runtime loaded. For one thread at a time.
class WorkerProcess {
 public:
  // Starts one, or takes over the one that an earlier job left on stand-by. Every wait for it ends
  // when `resources` is cancelled.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(const RuntimeOptions& options,
                                                              const std::string& temp_dir,
                                                              Resources& resources);
  // Ends a worker, or leaves it on stand-by for a few seconds: a program that runs many small jobs
  // would spend most of its time in loading ONNX Runtime.
  static void Dismiss(std::unique_ptr<WorkerProcess> worker);
  // Kills it.
  ~WorkerProcess();

  // Begins a request, whose fields and results go through channel().
  Channel& Request(WorkerRequest request);
  Channel& channel() { return channel_; }
  // Sends what was put and reads a status. The refusals of ONNX Runtime are a ModelError, or an
  // IoError for a want of memory. Otherwise as CheckAlive.
  absl::Status Await();
  // Fails if the channel is broken, and the worker is then gone: Cancelled; a ModelError if it
  // crashed; an IoError if memory or a file failed it; ResourceExhausted at the memory limit.
  absl::Status CheckAlive();
  bool is_alive() const { return channel_.ok(); }

  int pid() const { return pid_; }
  const std::string& version() const { return version_; }
  // Learnt from ONNX Runtime's first refusal.
  int64_t newest_ir_version = INT64_MAX;

 private:
  WorkerProcess(int pid, int socket);
  static std::unique_ptr<WorkerProcess> TakeFromStandBy(Resources& resources);
  absl::Status Load(const RuntimeOptions& options);
  absl::StatusOr<std::string> AwaitRefusal();
  bool KeepWaiting();
  bool HasEnded(bool waits);
  void Kill();

  int pid_;
  int owner_;  // A fork of the process that started it must leave it alone.
  int socket_;
  Channel channel_;
  Resources* resources_ = nullptr;
  int64_t memory_limit_ = 0;
  bool suits_any_job_ = false;
  std::string version_;
  std::optional<ProcessEnding> how_it_ended_;
  absl::Status ending_;
};

}  // namespace onnxmill::internal
