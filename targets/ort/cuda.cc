// Where the CUDA provider differs from what ONNX Runtime's targets share. Its kernels lag behind
// new opsets, so it keeps to the runtime's own operators.

#include <algorithm>

#include "targets/ort/blocks.h"
#include "targets/ort/fusion.h"
#include "targets/ort/generation.h"
#include "targets/ort/targets.h"

namespace onnxmill::internal::ort {
namespace {

class CudaFloats : public AcceleratorFloats {
 public:
  // The runtime falls back from the GPU on the CPU, and from float16 on float32, but has nothing to
  // fall back on for bfloat16.
  void KeepUnrunnable(precision::Flow& flow) const override {
    AcceleratorFloats::KeepUnrunnable(flow);
    if (flow.to() != DataType::kBfloat16) return;
    const Kernels kernels(Provider::kCuda);
    for (precision::Step& step : flow.steps()) {
      if (step.kind != precision::Step::Kind::kNode) continue;
      OperandTypes types(*step.node);
      for (const Use& use : step.reads) types.inputs[use.index] = flow.to();
      for (int i = 0; i < step.node->output_count(); ++i) {
        if (std::ranges::count(step.writes, step.node->output(i)) > 0) types.outputs[i] = flow.to();
      }
      if (!kernels.AlwaysHasKernel(*step.node, types)) step.Keep(precision::Reason::kRuntime);
    }
  }
};

struct Cuda {
  Cuda() {
    target.runs_on_gpu = true;
    target.kernels = &kernels;
    target.fusion = &fusion;
    target.quantization = &quantization;
    target.floats = &floats;
    target.generation = &generation;
  }

  KernelWorkarounds kernels{Provider::kCuda};
  OwnFusion fusion;
  OwnQuantization quantization{{.needs_zero_points = true}};
  CudaFloats floats;
  FusionForGeneration<OwnFusion> generation_fusion;
  OwnGeneration generation{generation_fusion};
  Target target = TargetWithWorkarounds("ort-cuda");
};

}  // namespace

const Target& CudaTarget() {
  static const auto& cuda = *new Cuda;
  return cuda.target;
}

}  // namespace onnxmill::internal::ort
