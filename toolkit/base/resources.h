#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace onnxmill::internal {

class ThreadPool;

struct ResourceLimits {
  int threads = 0;                 // 0 stands for the cores that this process may use.
  int64_t max_memory = 128 << 20;  // Working memory for weights, over all threads.
  // Polled between units of work, from any thread. True ends the job as cancelled.
  std::function<bool()> is_cancelled;
};

// The threads and the memory that one job may use. No result may depend on either.
class Resources {
 public:
  explicit Resources(ResourceLimits limits = {});
  ~Resources();

  int threads() const { return limits_.threads; }
  int64_t max_memory() const { return limits_.max_memory; }
  // The size of one buffer of weights. A thread may hold up to six at a time, which leaves a
  // quarter of max_memory() for results that are kept, such as scales.
  int64_t slab_bytes() const { return limits_.max_memory / limits_.threads / 8; }

  absl::Status CheckCancelled() const;

  // Runs task(0) to task(count - 1), started in that order, and stops at the first error or on
  // cancellation. A call from within a task runs on that task's thread alone.
  absl::Status ParallelFor(int64_t count, absl::FunctionRef<absl::Status(int64_t)> task);

 private:
  ResourceLimits limits_;
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace onnxmill::internal
