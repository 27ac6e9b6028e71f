#include "tests/toolkit/kernels/every_target.h"

#include <iterator>
#include <limits>

#include "gtest/gtest.h"
#include "toolkit/kernels/targets.h"

// clang-format off
#include "hwy/targets.h"
// clang-format on

namespace onnxmill::internal::kernels {

void OnEveryTarget(const std::function<void()>& check) {
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  ASSERT_FALSE(targets.empty());
  for (const int64_t target : targets) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

std::vector<float> RandomFloats(std::mt19937& random, size_t count, int special_one_in) {
  using Limits = std::numeric_limits<float>;
  constexpr float kSpecial[] = {Limits::quiet_NaN(),  Limits::infinity(), 0,
                                Limits::denorm_min(), Limits::min() / 3,  Limits::max()};
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) {
    value = normal(random);
    if (special_one_in == 0 || random() % special_one_in != 0) continue;
    value = std::copysign(kSpecial[random() % std::size(kSpecial)], value);
  }
  return values;
}

}  // namespace onnxmill::internal::kernels
