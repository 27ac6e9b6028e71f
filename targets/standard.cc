#include "targets/standard.h"

#include <utility>

#include "passes/fusion/support.h"
#include "passes/precision/support.h"
#include "passes/quantize/support.h"

namespace onnxmill::internal {

Target StandardTarget(std::string name, std::string runtime) {
  static const auto* const kernels = new KernelSupport;
  static const auto* const fusion = new FusionSupport;
  static const auto* const quantization = new QuantizeSupport;
  static const auto* const floats = new precision::FloatSupport;
  return {.name = std::move(name),
          .runtime = std::move(runtime),
          .kernels = kernels,
          .fusion = fusion,
          .quantization = quantization,
          .floats = floats};
}

}  // namespace onnxmill::internal
