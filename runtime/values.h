#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/library.h"
#include "toolkit/tensor/tensor.h"

// Copies between our tensors and ONNX Runtime's values.
namespace onnxmill::internal {

absl::StatusOr<OrtOwned<OrtValue>> ToOrtTensor(const OrtLibrary& ort, const Tensor& tensor);
absl::StatusOr<OrtOwned<OrtValue>> ToOrtSequence(const OrtLibrary& ort,
                                                 std::span<const Tensor> tensors);

// Appends the tensors that `value` holds: itself, a sequence's items, a map's keys and values, or
// none for an empty optional.
absl::Status AppendTensors(const OrtLibrary& ort, OrtValue* value, std::vector<Tensor>& tensors);

}  // namespace onnxmill::internal
