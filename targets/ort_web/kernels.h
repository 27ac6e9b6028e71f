#pragma once

#include "targets/ort/workarounds.h"

namespace onnxmill::internal::ort_web {

// A model must run on the CPU provider. Beyond that, its floats should never leave the GPU: a node
// that WebGPU lacks makes the runtime wait for the GPU, and copy a tensor there and back. Sizes and
// indices are another matter, since the runtime computes those on the CPU by design.
class WebKernels : public ort::KernelWorkarounds {
 public:
  WebKernels() : KernelWorkarounds(ort::Provider::kCpu) {}

  const Node* FindNodeLostAt(int64_t opset, const Model& model,
                             ShapeAnalysis& shapes) const override;
  std::vector<Obstacle> FindObstacles(const Model& model, ShapeAnalysis& shapes) const override;
};

}  // namespace onnxmill::internal::ort_web
