#pragma once

#include <cstdint>

namespace onnxmill::internal {

// Both are for a count of at least 0.
inline int64_t DivideUp(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }
inline int64_t AlignUp(int64_t count, int64_t step) { return DivideUp(count, step) * step; }

}  // namespace onnxmill::internal
