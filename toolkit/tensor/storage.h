#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "toolkit/kernels/range.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// What the views of one tensor share.
struct TensorStorage {
  using Contents =
      std::variant<std::string, ByteRange, std::vector<std::string>, std::shared_ptr<const Recipe>>;

  Contents contents;
  int64_t byte_size = 0;
  uint64_t description_hash = 0;
  int recipe_depth = 0;

  // A fact that takes a read of the whole tensor, and the element type for which it was found.
  mutable std::mutex mutex;
  mutable std::optional<std::pair<DataType, kernels::Range>> value_range;
};

}  // namespace onnxmill::internal
