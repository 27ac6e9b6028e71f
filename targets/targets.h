#pragma once

#include <vector>

#include "passes/target.h"

namespace onnxmill::internal {

// Those that --target can name. The first is the default.
const std::vector<const Target*>& AllTargets();

inline const Target& DefaultTarget() { return *AllTargets().front(); }

}  // namespace onnxmill::internal
