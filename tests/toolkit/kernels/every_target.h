#pragma once

#include <cstddef>
#include <functional>
#include <random>
#include <vector>

namespace onnxmill::internal::kernels {

// Runs `check` with the kernels dispatching to each compiled target that this CPU has, in turn.
void OnEveryTarget(const std::function<void()>& check);

// Normally distributed values, one in `special_one_in` of them a NaN, an infinity, a zero, a
// denormal or the largest float, of either sign. 0 stands for none.
std::vector<float> RandomFloats(std::mt19937& random, size_t count, int special_one_in);

}  // namespace onnxmill::internal::kernels
