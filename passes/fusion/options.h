#pragma once

namespace onnxmill::internal {

struct FusionOptions {
  // Says why each Softmax or norm stays unfused.
  bool explain = false;
};

}  // namespace onnxmill::internal
