#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onnxmill::internal {

struct RuntimeOptions {
  // The path of libonnxruntime.so. If empty, ours is found through the run path.
  std::string library;
  // Shared libraries that export RegisterCustomOps.
  std::vector<std::string> custom_ops;
  // What a model may take as it runs. Whoever opens sessions cuts the model to fit.
  int64_t run_memory = int64_t{2} << 30;
  // The private bytes that the caller and ONNX Runtime's process may have together, or 0. Past
  // that, what it was doing fails as ResourceExhausted.
  int64_t memory_limit = 0;
};

}  // namespace onnxmill::internal
