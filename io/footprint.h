#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Where the bytes of a model are. Finding that out reads no weight.
struct Footprint {
  struct Entry {
    std::string name;
    Tensor tensor;
    const Value* value = nullptr;  // Null for an attribute of any node but a Constant.
    bool is_initializer = false;
  };

  // At every depth, in the model's order.
  std::vector<Entry> tensors;
  // The elements of initializers, and of attributes. A range of a file counts once.
  int64_t initializer_bytes = 0;
  int64_t constant_bytes = 0;
  // As serialized: doc strings, properties and value_info; and all the rest.
  int64_t metadata_bytes = 0;
  int64_t structure_bytes = 0;
};

absl::StatusOr<Footprint> MeasureFootprint(const Model& model);

}  // namespace onnxmill::internal
