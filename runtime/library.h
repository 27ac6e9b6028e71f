#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "onnxruntime/core/session/onnxruntime_c_api.h"

namespace onnxmill::internal {

template <typename T>
using OrtOwned = std::unique_ptr<T, void (*)(T*)>;

// One loaded copy of ONNX Runtime. It lasts as long as the process.
struct OrtLibrary {
  // Loads it on the first call for each path. An empty path stands for our own copy.
  static absl::StatusOr<OrtLibrary*> Get(const std::string& path);

  // Takes the result of a call, and makes a ModelError of a failure, or an IoError of a want of
  // memory.
  absl::Status Check(OrtStatus* status) const;

  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
  OrtAllocator* allocator = nullptr;
  std::string version;
  // Learnt from its first refusal.
  std::atomic<int64_t> newest_ir_version = INT64_MAX;
};

}  // namespace onnxmill::internal
