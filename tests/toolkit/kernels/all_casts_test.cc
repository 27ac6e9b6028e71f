#include "gtest/gtest.h"
#include "tests/toolkit/kernels/every_target.h"
#include "tests/toolkit/kernels/reference_casts.h"

namespace onnxmill::internal::kernels {
namespace {

TEST(Cast, NarrowsEveryFloatAsTheReferenceDoes) {
  constexpr uint32_t kBatch = 1 << 20;
  for (uint64_t first = 0; first < uint64_t{1} << 32 && !HasFailure(); first += kBatch) {
    const NarrowingCases cases(first, 1, kBatch);
    OnEveryTarget([&] { EXPECT_EQ(cases.FirstMistake(), std::nullopt); });
  }
}

}  // namespace
}  // namespace onnxmill::internal::kernels
