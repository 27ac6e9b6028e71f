#pragma once

#include <string_view>
#include <vector>

#include "passes/precision/flow.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal::precision {

// Says what keeps its type, and why. Call it before Retype.
void NoteWhatIsKept(const Flow& flow, std::string_view runtime, std::vector<Note>& notes);

}  // namespace onnxmill::internal::precision
