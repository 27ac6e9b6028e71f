#include "passes/precision/family.h"

namespace onnxmill {

absl::StatusOr<PassFamily> PrecisionFamily(const PrecisionOptions&, const Goal&) {
  return PassFamily();
}

}  // namespace onnxmill
