#pragma once

#include <optional>
#include <string>
#include <vector>

namespace onnxmill::internal {

enum class CastStrategy { kNone, kInsertAndReduce, kFloodFill };

struct PrecisionOptions {
  // At most one of these four.
  bool fp16 = false;
  bool bf16 = false;
  bool fp32 = false;
  bool fp16_weights = false;
  // Whether the model's inputs and outputs change their types too.
  bool convert_io = false;
  // Operators that stay in float32.
  std::vector<std::string> exclude_ops;

  // Any of these three asks for cast propagation, by default flood-fill at level 1.
  std::optional<CastStrategy> cast_strategy;
  std::optional<int> cast_level;
  std::vector<std::string> cast_allow;
};

}  // namespace onnxmill::internal
