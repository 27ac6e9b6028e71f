#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace onnxmill::internal {

// A fixed number of threads, the caller's among them. Only one caller may use it at a time.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // Returns when every thread has run `work` once.
  void RunOnEveryThread(absl::FunctionRef<void()> work);

 private:
  void RunWorker();

  std::mutex mutex_;
  std::condition_variable changed_;
  const absl::FunctionRef<void()>* work_ = nullptr;
  int64_t round_ = 0;
  size_t busy_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace onnxmill::internal
