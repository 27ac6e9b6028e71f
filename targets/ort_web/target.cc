// Attention is spelled out, and so still runs on the GPU. WebGPU's fused attention refuses a
// padding mask and ignores a cap. And from 32 queries on it takes a shader that counts on its
// variables being zeroed in each round of a loop, which does not happen with Mesa's software
// driver: results are then off by 7%. tests/runtimes/webgpu_test.py notices when that ends.

#include "targets/ort_web/target.h"

#include "targets/ort/blocks.h"
#include "targets/ort/fusion.h"
#include "targets/ort/operation.h"
#include "targets/ort_web/generation.h"
#include "targets/ort_web/kernels.h"
#include "targets/spell_out/spell_out.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal::ort_web {
namespace {

class WebFusion : public ort::FusionWithPlainAttention {
 public:
  // The runtime's own operator needs a table of positions, which the CPU would have to build.
  RotaryLowering ChooseRotary(FusionContext& context) const override {
    return context.opset >= since::kAttention ? AddStandardRotary
                                              : FusionWithPlainAttention::ChooseRotary(context);
  }
};

class WebFusionForGeneration : public ort::FusionForGeneration<WebFusion> {
 public:
  // What WebGPU loses at opset 23 are the sines of the positions, which generation tabulates.
  bool MustRaiseOpset() const override { return true; }
};

class WebFloats : public ort::AcceleratorFloats {
 public:
  // WebGPU lists a float16 kernel of Resize, which fails in cubic mode.
  void KeepUnrunnable(precision::Flow& flow) const override {
    AcceleratorFloats::KeepUnrunnable(flow);
    for (precision::Step& step : flow.steps()) {
      if (step.Is({"Resize"}) && step.node->String("mode", "") == "cubic")
        step.Keep(precision::Reason::kRuntime);
    }
  }
};

// QAttention stays, since a model with 8-bit activations is for WebAssembly anyway.
bool Lacks(const Node& node) {
  return (HasTrait(node, trait::kAttention) && !HasTrait(node, trait::kQuantized)) ||
         node.Is("EmbedLayerNormalization", kMicrosoftDomain);
}

struct Web {
  Web() {
    target.runs_on_gpu = true;
    target.runs_in_browser = true;
    target.kernels = &kernels;
    target.fusion = &fusion;
    target.quantization = &quantization;
    target.floats = &floats;
    target.generation = &generation;
    target.lowering_passes = {SpellOutPass({Lacks, /*stacks_queries=*/true})};
    target.optional_passes.clear();
  }

  WebKernels kernels;
  WebFusion fusion;
  ort::OwnQuantization quantization{{.multiplies_in_int8 = true}};
  WebFloats floats;
  WebFusionForGeneration generation_fusion;
  WebGeneration generation{generation_fusion};
  Target target = ort::TargetWithWorkarounds("ort-web");
};

}  // namespace

const Target& WebTarget() {
  static const auto& web = *new Web;
  return web.target;
}

}  // namespace onnxmill::internal::ort_web
