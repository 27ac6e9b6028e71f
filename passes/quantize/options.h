#pragma once

#include <cstdint>
#include <optional>

namespace onnxmill::internal {

enum class Int8Range {
  kPortable,  // Weights from -64 to 64: two products with a uint8 always fit 16 bits.
  kFull,      // From -127 to 127, which saturates on x86 without VNNI.
};

enum class CalibrationMethod { kMinMax, kPercentile, kEntropy };

struct QuantizeOptions {
  bool int8 = false;
  bool int8_static = false;
  bool int4 = false;
  std::optional<int> weight_bits;

  std::optional<Int8Range> int8_range;
  std::optional<CalibrationMethod> calibration_method;
  std::optional<int64_t> block_size;
  bool asymmetric = false;
  std::optional<int64_t> min_elements;
  std::optional<double> max_error;
  // Whether the notes give each weight's error, which takes one more read of it.
  bool measure_errors = false;

  bool blockwise() const { return int4 || weight_bits; }
  bool any() const { return int8 || int8_static || blockwise(); }
};

}  // namespace onnxmill::internal
