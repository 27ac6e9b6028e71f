#pragma once

#include <string>

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// What about a model decides how it can be compared.
struct ModelTraits {
  bool has_float16 = false;
  bool has_bfloat16 = false;
  bool has_8_bits = false;
  bool has_4_bits = false;
  // Then the least change upstream can move a result by a whole step.
  bool quantizes_activations = false;
  std::string random_node;  // The first one, described; or empty.
};

ModelTraits TraitsOf(const Model& model);

struct DefaultTolerance {
  std::string precision;  // "fp32", "fp16", "bf16", "int8" or "int4".
  double relative = 0;
  bool is_for_quantization = false;
  bool is_full_precision = false;  // No arithmetic is narrower than float32.
};

// The error to expect of a correct rewrite of the one model into the other.
DefaultTolerance ToleranceBetween(const ModelTraits& a, const ModelTraits& b);

// The same, for the parts of them that are not quantized.
DefaultTolerance FloatToleranceBetween(const ModelTraits& a, const ModelTraits& b);

}  // namespace onnxmill::internal
