#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"

namespace onnxmill::internal {

class Model;

enum class Int8Range {
  kPortable,  // Weights from -64 to 64: two products with a uint8 always fit 16 bits.
  kFull,      // From -127 to 127, which saturates on x86 without VNNI.
};

enum class CalibrationMethod { kMinMax, kPercentile, kEntropy };

enum class Rounding {
  kNearest,
  kCompensated,  // Each weight makes up for the errors of those before it, on the samples.
};

struct QuantizeOptions {
  bool int8 = false;
  bool int8_static = false;
  bool int4 = false;
  std::optional<int> weight_bits;

  std::optional<Int8Range> int8_range;
  std::optional<CalibrationMethod> calibration_method;
  std::optional<int> activation_bits;
  std::optional<int64_t> block_size;
  bool asymmetric = false;
  std::optional<int64_t> min_elements;
  std::optional<double> max_error;
  std::optional<int64_t> max_size;
  std::optional<Rounding> rounding;
  // What a model would take in files. Whoever sets `max_size` must set this.
  std::function<absl::StatusOr<int64_t>(const Model&)> saved_bytes;
  // Whether the notes give each weight's error, which takes one more read of it.
  bool measure_errors = false;

  bool blockwise() const { return int4 || weight_bits || (max_size && !int8 && !int8_static); }
  bool any() const { return int8 || int8_static || blockwise(); }
};

}  // namespace onnxmill::internal
