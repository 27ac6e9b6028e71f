#include "targets/onnx/target.h"

#include "targets/ort/workarounds.h"

namespace onnxmill::internal {

const Target& OnnxTarget() {
  static const auto& target = *new Target(ort::TargetWithWorkarounds("onnx"));
  return target;
}

}  // namespace onnxmill::internal
