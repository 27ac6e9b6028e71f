#pragma once

#include <cstdint>
#include <optional>

namespace onnxmill::internal {

struct GenerationOptions {
  static constexpr int64_t kShortestContext = 8;
  static constexpr int64_t kLongestContext = 1 << 21;

  bool is_wanted = false;
  // The most tokens in a row, with those in the cache.
  std::optional<int64_t> context_length;
};

}  // namespace onnxmill::internal
