#include "api/flags/table.h"

namespace onnxmill {

void AddQuantizeFlags(FlagTable&) {}

}  // namespace onnxmill
