#include "passes/edit/family.h"

namespace onnxmill {

absl::StatusOr<PassFamily> EditFamily(const EditOptions&, const Goal&) { return PassFamily(); }

}  // namespace onnxmill
