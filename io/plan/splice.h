#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/wire/file_plan.h"

// Protobuf serializes a model's structure, with a short placeholder as the raw_data of each large
// tensor. Splicing then puts the payloads in, and corrects the lengths of the messages around them.
namespace onnxmill::internal::io {

// The value of one field of a TensorProto.
struct Payload {
  int field_number = 0;
  Tensor bytes;
};

inline constexpr int64_t kPlaceholderBytes = 16;
std::string Placeholder(size_t payload_index);

// Reads no payload.
absl::StatusOr<FilePlan> Splice(std::string serialized_model, const std::vector<Payload>& payloads);

}  // namespace onnxmill::internal::io
