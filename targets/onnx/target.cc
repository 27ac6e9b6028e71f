#include "targets/onnx/target.h"

#include "targets/ort/workarounds.h"
#include "targets/spell_out/spell_out.h"
#include "targets/standard.h"

namespace onnxmill::internal {
namespace {

class StandardKernels : public ort::KernelWorkarounds {
 public:
  StandardKernels() : KernelWorkarounds(ort::Provider::kCpu) {}

  std::vector<Obstacle> FindObstacles(const Model& model, ShapeAnalysis&) const override {
    return ListObstacles(model, [](const Node& node) -> std::string {
      if (IsRuntimeOperator(node))
        return "only ONNX Runtime has it; `--passes spell-out-operators,optimize` rewrites most "
               "such";
      return node.is_standard() || node.domain().starts_with("ai.onnx") ? ""
                                                                        : "it is a custom operator";
    });
  }
};

}  // namespace

const Target& OnnxTarget() {
  static const auto& target = *[] {
    auto* it = new Target(ort::TargetWithWorkarounds("onnx"));
    it->kernels = new StandardKernels;
    return it;
  }();
  return target;
}

}  // namespace onnxmill::internal
