#include "passes/opset/family.h"

namespace onnxmill {

absl::StatusOr<PassFamily> OpsetFamily(const Goal&) { return PassFamily(); }

}  // namespace onnxmill
