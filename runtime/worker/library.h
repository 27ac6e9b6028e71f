#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "onnxruntime/core/session/onnxruntime_c_api.h"

namespace onnxmill::internal {

// That of ONNX Runtime 1.14, which has every function that we call.
inline constexpr uint32_t kOrtApiVersion = 14;

template <typename T>
using OrtOwned = std::unique_ptr<T, void (*)(T*)>;

// A failure that becomes the status of a reply. The worker lives on.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The worker's copy of ONNX Runtime.
struct OrtLibrary {
  // These throw a Refusal.
  void Load(const std::string& path);
  void Check(OrtStatus* status) const;

  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
  OrtAllocator* allocator = nullptr;
  std::string version;
};

// What ONNX Runtime has logged since the last call.
std::vector<std::string> TakeLog();

}  // namespace onnxmill::internal
