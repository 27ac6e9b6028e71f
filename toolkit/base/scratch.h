#pragma once

#include <cstddef>
#include <cstdint>

namespace onnxmill::internal {

// Uninitialized working memory for the current scope, aligned for any element type. It comes from
// a per-thread stack of buffers, so that work on one slab after another touches the same pages.
class Scratch {
 public:
  explicit Scratch(int64_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <typename T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  void* data_;
};

}  // namespace onnxmill::internal
