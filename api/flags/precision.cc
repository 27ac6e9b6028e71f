#include "api/flags/table.h"

namespace onnxmill {

void AddPrecisionFlags(FlagTable&) {}

}  // namespace onnxmill
