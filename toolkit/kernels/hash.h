#pragma once

#include <cstddef>
#include <cstdint>

namespace onnxmill::internal::kernels {

// XXH3: the same value on every CPU and in every run.
uint64_t Hash(const void* bytes, size_t count, uint64_t seed = 0);

}  // namespace onnxmill::internal::kernels
