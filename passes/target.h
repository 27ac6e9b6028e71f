#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

class FusionSupport;
class GenerationSupport;
class QuantizeSupport;
namespace precision {
class FloatSupport;
}  // namespace precision

// What a runtime makes of a whole model.
struct RuntimeNeeds {
  // The oldest release from which on it runs, such as "1.24". Empty if the newest does not run it,
  // or if the target knows no releases.
  std::string least_version;
  // With a version, why no older one will do: "for opset 26". Without one, what stands in the way.
  std::string reason;
};

// A node that the target won't run, or won't run where it is meant to.
struct Obstacle {
  const Node* node;
  // The same for all nodes with this problem, such as "WebGPU has no kernel for it".
  std::string reason;
};

// Which operators a runtime has. As it stands, it describes one that has them all.
class KernelSupport {
 public:
  virtual ~KernelSupport() = default;

  // Whether the newest release has this standard operator at `opset`, for any type.
  virtual bool HasOperator(std::string_view /*op_type*/, int64_t /*opset*/) const { return true; }
  // A node that some release runs now, and would not if the model were converted to `opset`.
  virtual const Node* FindNodeLostAt(int64_t /*opset*/, const Model&, ShapeAnalysis&) const {
    return nullptr;
  }
  // Whether some release gives wrong results with these attributes, so that no pass may form it.
  virtual bool Miscomputes(const Operation&) const { return false; }
  virtual RuntimeNeeds Check(const Model&, ShapeAnalysis&) const { return {}; }
  // In the order of the nodes.
  virtual std::vector<Obstacle> FindObstacles(const Model&, ShapeAnalysis&) const { return {}; }
};

// What a result is made for. A pass asks it, and never tests which target it has. Each of its four
// parts is a class that answers for standard ONNX, and that a target overrides where it differs.
// targets/standard.h makes one to start from. None of them is null, and all outlive the pipeline.
struct Target {
  std::string name;     // As --target spells it.
  std::string runtime;  // For messages.
  // Whether verification may widen float16 that the CPU has no kernel for.
  bool runs_on_gpu = false;
  // Whether a browser loads it, which limits the names and the sizes of its files.
  bool runs_in_browser = false;

  const KernelSupport* kernels;
  const FusionSupport* fusion;            // passes/fusion/support.h
  const QuantizeSupport* quantization;    // passes/quantize/support.h
  const precision::FloatSupport* floats;  // passes/precision/support.h
  // passes/generation/support.h. Null if it can't serve --for-generation.
  const GenerationSupport* generation = nullptr;
  // They rewrite what the runtime lacks in operators that it has. They run before simplification,
  // and again after fusion, which may go by way of such an operator.
  std::vector<Pass> lowering_passes;
  // They run only where --passes names them.
  std::vector<Pass> optional_passes;
  // They step around the runtime's faults, in ways that simplification would undo.
  std::vector<Pass> last_passes;
};

}  // namespace onnxmill::internal
