#pragma once

#include <cstdint>
#include <string_view>

#include "onnx/onnx_pb.h"

// What the sidecar's writer and reader agree on.
namespace onnxmill::internal::io::sidecar {

inline constexpr std::string_view kMagic = "ONNXMETA";
inline constexpr uint64_t kVersion = 1;
// The checksum chains XXH3 over blocks of this size, each seeded with the hash of the one before.
inline constexpr int64_t kBlockBytes = 1 << 20;

struct Header {
  char magic[8];
  uint64_t version;
  uint64_t fingerprint;  // Of the model without its metadata.
  uint64_t checksum;     // Of all that follows the header.
};

// After the header come protobuf fields. kPart says whose the following ones are.
enum Field {
  kPart = 1,      // Varint: its number in the order of ForEachPart. Ascending.
  kDoc = 2,       // Bytes.
  kPosition = 3,  // Varint: the place in its list of the next property or value_info.
  kKey = 4,       // Bytes: of the next property.
  kValue = 5,     // Bytes: completes a property.
  kValueInfo = 6  // A ValueInfoProto.
};

// A hash of the structure, which does not depend on the tensors' elements or on where they lie.
uint64_t Fingerprint(onnx::ModelProto& model);

}  // namespace onnxmill::internal::io::sidecar
