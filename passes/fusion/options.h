#pragma once

namespace onnxmill::internal {

struct FusionOptions {
  // What follows fusion. An operator that holds its weights keeps them from being quantized.
  enum class Quantization { kNone, kDynamicInt8, kOther };

  // Says why each Softmax or norm stays unfused.
  bool explain = false;
  Quantization quantization = Quantization::kNone;
};

}  // namespace onnxmill::internal
