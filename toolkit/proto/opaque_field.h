#pragma once

#include <string>

#include "toolkit/base/byte_source.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// The elements of a type that we don't know, as they lay in int32_data or the like. How they would
// be packed in raw_data is unknown too, so they can only be written back to the same field.
class OpaqueField final : public ByteSource {
 public:
  // `packed` has the bytes of the field's value, as protobuf encodes a packed list.
  static Tensor Wrap(DataType type, Dims dims, int number, Tensor packed);
  // Null for any other tensor.
  static const OpaqueField* Of(const Tensor& tensor);

  OpaqueField(int number, Tensor packed) : number_(number), packed_(std::move(packed)) {}

  int number() const { return number_; }
  const Tensor& packed() const { return packed_; }

  std::string name() const override { return "a tensor of an unknown type"; }
  int64_t size() const override { return packed_.byte_size(); }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override {
    return packed_.ReadBytes(offset, count, out);
  }

 private:
  int number_;
  Tensor packed_;
};

}  // namespace onnxmill::internal
