#include "passes/fusion/family.h"

namespace onnxmill {

absl::StatusOr<PassFamily> FusionFamily(const FusionOptions&, const Goal&) { return PassFamily(); }

}  // namespace onnxmill
