#pragma once

#include <vector>

#include "passes/fusion/fusion.h"

// Passes that try fusions without applying them.
namespace onnxmill::internal {

// Raises the opset to the lowest that has every standard operator which the fusions would choose.
Pass RaiseOpsetPass(const std::vector<Fusion>& fusions, const FusionSupport& support,
                    const Target& target);

// Notes what a higher opset would fuse and, if asked, why each Softmax or norm is still there.
Pass ReportUnfusedPass(const std::vector<Fusion>& fusions, const FusionSupport& support,
                       bool explain);

}  // namespace onnxmill::internal
