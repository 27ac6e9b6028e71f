#pragma once

#include <string>
#include <vector>

namespace onnxmill::internal {

struct RuntimeOptions {
  // The path of libonnxruntime.so. If empty, ours is found through the run path.
  std::string library;
  // Shared libraries that export RegisterCustomOps.
  std::vector<std::string> custom_ops;
};

}  // namespace onnxmill::internal
