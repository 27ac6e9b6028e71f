#pragma once

#include "toolkit/pass/pass.h"

namespace onnxmill::internal::qnn {

// Equal spellings of what QNN refuses or gets wrong.
Pass RespellPass();

// QNN stores a scale with each tensor of codes. Where two constants have the same codes and so
// share them, as 1.0 and 0.25 do, both silently get the first one's scale. This gives each its own.
Pass UnshareCodesPass();

}  // namespace onnxmill::internal::qnn
