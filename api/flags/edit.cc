#include "api/flags/table.h"

namespace onnxmill {

void AddEditFlags(FlagTable&) {}

}  // namespace onnxmill
