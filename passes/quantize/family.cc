#include "passes/quantize/family.h"

namespace onnxmill {

absl::StatusOr<PassFamily> QuantizeFamily(const QuantizeOptions&, const Goal&) {
  return PassFamily();
}

}  // namespace onnxmill
