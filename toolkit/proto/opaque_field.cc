#include "toolkit/proto/opaque_field.h"

#include <memory>
#include <utility>

namespace onnxmill::internal {

Tensor OpaqueField::Wrap(DataType type, Dims dims, int number, Tensor packed) {
  const auto field = std::make_shared<const OpaqueField>(number, std::move(packed));
  return Tensor::FromRange(type, std::move(dims), {field}, field->size());
}

const OpaqueField* OpaqueField::Of(const Tensor& tensor) {
  return tensor.range() ? dynamic_cast<const OpaqueField*>(tensor.range()->source.get()) : nullptr;
}

}  // namespace onnxmill::internal
