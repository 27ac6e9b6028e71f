#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// The array in the bytes that numpy.save wrote: numbers or text, in either byte order and either
// memory order. Text becomes UTF-8 strings. Pickled objects are refused.
absl::StatusOr<Tensor> ParseNpy(std::string bytes);

}  // namespace onnxmill::internal
