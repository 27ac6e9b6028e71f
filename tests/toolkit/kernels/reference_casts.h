#pragma once

#include <cstdint>
#include <optional>
#include <vector>

// The 16-bit floats, one value at a time, from their definitions. A NaN keeps its sign and the top
// of its payload, and becomes quiet.
namespace onnxmill::internal::kernels {

uint16_t ReferenceHalf(float value);
uint16_t ReferenceBfloat(float value);
float ReferenceFromHalf(uint16_t bits);

// Floats, by their bits, with what they must narrow to.
class NarrowingCases {
 public:
  NarrowingCases(uint32_t first, uint32_t step, uint32_t count);

  // The bits of the first float that a kernel narrows wrongly.
  std::optional<uint32_t> FirstMistake() const;

 private:
  std::vector<float> floats_;
  std::vector<uint16_t> halves_;
  std::vector<uint16_t> bfloats_;
};

}  // namespace onnxmill::internal::kernels
