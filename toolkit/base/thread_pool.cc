#include "toolkit/base/thread_pool.h"

#include <system_error>

namespace onnxmill::internal {

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) {
    try {
      workers_.emplace_back([this] { RunWorker(); });
    } catch (const std::system_error&) {
      break;  // The system allows no more threads; fewer do the same work.
    }
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::RunOnEveryThread(absl::FunctionRef<void()> work) {
  std::unique_lock lock(mutex_);
  work_ = &work;
  busy_ = workers_.size();
  ++round_;
  lock.unlock();
  changed_.notify_all();
  work();
  lock.lock();
  changed_.wait(lock, [&] { return busy_ == 0; });
  work_ = nullptr;
}

void ThreadPool::RunWorker() {
  std::unique_lock lock(mutex_);
  for (int64_t done = 0;; ++done) {
    changed_.wait(lock, [&] { return stopping_ || round_ > done; });
    if (stopping_) return;
    const absl::FunctionRef<void()> work = *work_;
    lock.unlock();
    work();
    lock.lock();
    if (--busy_ == 0) changed_.notify_all();
  }
}

}  // namespace onnxmill::internal
