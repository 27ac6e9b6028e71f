#include "api/flags/table.h"

namespace onnxmill {

void AddCheckFlags(FlagTable&) {}

}  // namespace onnxmill
