#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "toolkit/base/os/process.h"

namespace onnxmill::internal {

// Work in a forked copy of this process, whose crash or appetite can't hurt this one. It can't use
// the threads that this process has, nor anything that they may have locked.
class ChildProcess {
 public:
  struct Limits {
    // 0 stands for no limit.
    double seconds = 0;
    int64_t memory = 0;  // Private bytes.
  };
  enum class Ending { kFinished, kCrashed, kTimedOut, kOutOfMemory };
  using Send = absl::FunctionRef<void(std::string_view message)>;

  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(absl::FunctionRef<void(Send)> work,
                                                             Limits limits);
  // Kills it if need be.
  ~ChildProcess();

  // Waits for a moment or until one of them has news, and enforces their limits.
  static void Poll(const std::vector<ChildProcess*>& children);

  bool has_ended() const { return pid_ == 0; }
  // These are for one that has ended.
  Ending ending() const { return ending_; }
  const std::string& cause() const { return cause_; }  // "ran longer than 5 s".
  bool hit_limit() const { return hit_limit_; }        // One of its own Limits.
  double seconds() const { return seconds_; }
  // Those that it sent in full.
  std::vector<std::string> messages() const;

 private:
  ChildProcess(int pid, int pipe, Limits limits) : pid_(pid), pipe_(pipe), limits_(limits) {}
  void Receive();
  void Enforce();
  void Stop(Ending ending, std::string cause);
  ProcessEnding AwaitEnd();
  double Elapsed() const;

  int pid_;
  int pipe_;
  Limits limits_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::string received_;
  Ending ending_ = Ending::kFinished;
  bool hit_limit_ = false;
  std::string cause_;
  double seconds_ = 0;
};

}  // namespace onnxmill::internal
