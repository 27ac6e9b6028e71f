#include "targets/targets.h"

#include "targets/onnx/target.h"
#include "targets/openvino/target.h"
#include "targets/ort/targets.h"
#include "targets/ort_web/target.h"
#include "targets/qnn/target.h"

namespace onnxmill::internal {

const std::vector<const Target*>& AllTargets() {
  static const auto& targets = *new std::vector{
      &OnnxTarget(),         &ort::CpuTarget(),           &ort::CudaTarget(),
      &ort_web::WebTarget(), &openvino::OpenVinoTarget(), &qnn::QnnTarget(),
  };
  return targets;
}

}  // namespace onnxmill::internal
