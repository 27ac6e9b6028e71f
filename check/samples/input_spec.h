#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

// What a model's inputs mean, as far as their names and their uses tell.
namespace onnxmill::internal {

struct InputAxis {
  enum class Role {
    kBatch,
    kLength,   // Of the new tokens, or of anything that we know nothing about.
    kPast,     // Of a decoder's cache.
    kTotal,    // Past and new together.
    kSource,   // Of what an encoder gave a decoder.
    kSpatial,  // Of a picture, or of a signal that is convolved.
  };

  Role role = Role::kLength;
  std::string name;  // Empty unless it ties this axis to others. May be a formula: "past + 1".
  std::optional<int64_t> size;
};

struct InputSpec {
  enum class Meaning { kPlain, kIndex, kMask, kPositions, kLengths, kUseCache };

  std::string name;
  DataType type = DataType::kUndefined;
  bool is_sequence = false;
  std::optional<std::vector<InputAxis>> axes;  // Absent when the rank is unknown.
  Meaning meaning = Meaning::kPlain;
  // For a mask: it holds 0 to keep a score, and the lowest float to hide it.
  bool is_additive = false;
  bool is_divisor = false;
  int64_t table_size = 0;  // Of the smallest table that it indexes, or 0.
  Tensor default_value;    // Set for an input that a run may leave out.
};

// The inputs to generate for `model`. Sizes are fixed where `pins` names them, where `other` fixes
// them, or where a weight does. A pin that names nothing is a usage error, and an input that can't
// be generated a ModelError.
absl::StatusOr<std::vector<InputSpec>> DescribeInputs(const Model& model, const Model& other,
                                                      const std::map<std::string, int64_t>& pins);

}  // namespace onnxmill::internal
