#include "toolkit/base/resources.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <new>
#include <utility>

#include "toolkit/base/machine.h"
#include "toolkit/base/status.h"
#include "toolkit/base/thread_pool.h"

namespace onnxmill::internal {
namespace {

// A thread with less would spend its time in system calls.
constexpr int64_t kLeastMemoryPerThread = 1 << 20;

thread_local bool inside_task = false;

// Exceptions must not leave a worker thread.
absl::Status RunGuarded(absl::FunctionRef<absl::Status(int64_t)> task, int64_t index) {
  try {
    return task(index);
  } catch (const std::bad_alloc&) {
    return IoError("out of memory; try a lower --max-memory");
  } catch (const std::exception& error) {
    return InternalError(error.what());
  }
}

}  // namespace

Resources::Resources(ResourceLimits limits) : limits_(std::move(limits)) {
  // Under a small quota, the default leaves most of it to the graph and to ONNX Runtime.
  if (limits_.max_memory == ResourceLimits().max_memory)
    limits_.max_memory = std::min(limits_.max_memory, UsableMemory() / 4);
  limits_.max_memory = std::max(limits_.max_memory, kLeastMemoryPerThread);
  if (limits_.threads <= 0) limits_.threads = UsableCores();
  limits_.threads = std::min<int64_t>(limits_.threads, limits_.max_memory / kLeastMemoryPerThread);
}

Resources::~Resources() = default;

absl::Status Resources::CheckCancelled() const {
  if (limits_.is_cancelled && limits_.is_cancelled()) return absl::CancelledError("interrupted");
  return absl::OkStatus();
}

absl::Status Resources::ParallelFor(int64_t count, absl::FunctionRef<absl::Status(int64_t)> task) {
  if (inside_task || count <= 1 || threads() == 1) {
    for (int64_t index = 0; index < count; ++index) {
      MILL_RETURN_IF_ERROR(CheckCancelled());
      MILL_RETURN_IF_ERROR(RunGuarded(task, index));
    }
    return absl::OkStatus();
  }

  std::atomic<int64_t> next = 0;
  std::mutex mutex;
  absl::Status first_error;
  if (!pool_) pool_ = std::make_unique<ThreadPool>(threads());
  pool_->RunOnEveryThread([&] {
    inside_task = true;
    for (int64_t index = next++; index < count; index = next++) {
      absl::Status status = CheckCancelled();
      if (status.ok()) status = RunGuarded(task, index);
      if (status.ok()) continue;
      next = count;
      const std::lock_guard lock(mutex);
      first_error.Update(status);
    }
    inside_task = false;
  });
  return first_error;
}

}  // namespace onnxmill::internal
