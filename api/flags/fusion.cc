#include "api/flags/table.h"

namespace onnxmill {

void AddFusionFlags(FlagTable&) {}

}  // namespace onnxmill
