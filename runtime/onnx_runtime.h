#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "runtime/options.h"
#include "runtime/spill_store.h"
#include "toolkit/base/resources.h"
#include "toolkit/pass/runtime.h"

namespace onnxmill::internal {

class WorkerProcess;

// For one thread at a time. An input that is a sequence is given as several tensors of that name.
// If ONNX Runtime crashes, that run fails with a ModelError, and the next opens the model anew.
class RuntimeSession : public Session {
 public:
  // Run, for outputs of any kind.
  virtual absl::StatusOr<Outputs> RunAny(const std::vector<NamedTensor>& inputs) = 0;
  // Several of those at once, each on a thread. A crash fails them all. `stores` is empty, or says
  // for each output where it goes as it arrives.
  virtual std::vector<absl::StatusOr<Outputs>> RunEach(
      std::span<const std::vector<NamedTensor>> inputs, std::span<SpillStore* const> stores) = 0;

  // What the last run took inside ONNX Runtime.
  virtual double seconds() const = 0;
  // Whether no run can succeed any more, whatever its inputs: the job was cancelled, memory or a
  // file failed, or there were many crashes in a row.
  virtual bool is_lost() const = 0;
};

// ONNX Runtime on the CPU. Each open session has a process of its own, so a crash ends only that,
// and cancelling `resources` stops a run at once. The library is loaded on first use; a failure of
// that is an IoError. Sessions must not outlive this.
class OnnxRuntime : public Runtime {
 public:
  enum class Mode {
    // No graph optimizations, weights left on disk, and one thread, so that what goes into a
    // model's bytes does not depend on the machine's cores.
    kRepeatable,
    // The same on all threads.
    kParallel,
    // As kParallel, but the memory that a kernel gets is filled with small numbers, or with NaN.
    // The two give other results only where a kernel leaves something unwritten.
    kFilledWithNumbers,
    kFilledWithNans,
    // At ONNX Runtime's default settings, which read all the weights into memory.
    kDeployed,
  };

  OnnxRuntime(RuntimeOptions options, std::string temp_dir, Resources& resources);
  ~OnnxRuntime() override;

  absl::StatusOr<std::unique_ptr<Session>> Open(const Model& model) override;
  // Given a `profile_folder`, ONNX Runtime leaves its trace there when the session is destroyed.
  absl::StatusOr<std::unique_ptr<RuntimeSession>> Open(const Model& model, Mode mode,
                                                       const std::string& profile_folder = "");
  // Has ONNX Runtime read an .onnx file by itself, as in kDeployed. `model` is what the file holds.
  absl::StatusOr<std::unique_ptr<RuntimeSession>> OpenAsDeployed(const std::string& path,
                                                                 const Model& model);
  // Whether it can read that file at all: without rewrites, and leaving data files unread.
  absl::Status CheckReads(const std::string& path, const Model& model);

  // Such as "1.24.2". Fails if the library or the custom operators can't be loaded.
  absl::StatusOr<std::string> Version();

  Resources& resources() const { return resources_; }
  const RuntimeOptions& options() const { return options_; }
  const std::string& temp_dir() const { return temp_dir_; }

  // For those who run a model in many steps. May be empty.
  std::function<void(std::string_view activity, int64_t done, int64_t total)> progress;

 private:
  friend class WorkerSession;
  absl::StatusOr<std::unique_ptr<WorkerProcess>> BorrowWorker();
  // It must have no session open.
  void ReturnWorker(std::unique_ptr<WorkerProcess> worker);

  RuntimeOptions options_;
  std::string temp_dir_;
  Resources& resources_;
  std::mutex mutex_;
  std::unique_ptr<WorkerProcess> idle_worker_;
};

// Whether a model failed to open for want of a kernel or an opset, not for a fault of its own.
bool LacksKernel(const absl::Status& status);

// The most memory that this process has had resident, plus the most that ONNX Runtime's has.
int64_t PeakMemoryWithRuntime();

}  // namespace onnxmill::internal
