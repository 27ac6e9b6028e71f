#include "targets/targets.h"

#include "targets/onnx/target.h"
#include "targets/ort/targets.h"

namespace onnxmill::internal {

const std::vector<const Target*>& AllTargets() {
  static const auto& targets = *new std::vector{
      &OnnxTarget(),
      &ort::CpuTarget(),
      &ort::CudaTarget(),
  };
  return targets;
}

}  // namespace onnxmill::internal
