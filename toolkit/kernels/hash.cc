#include "toolkit/kernels/hash.h"

#include "xxhash.h"

namespace onnxmill::kernels {

uint64_t Hash(const void* bytes, size_t count, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, count, seed);
}

}  // namespace onnxmill::kernels
