#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/worker/channel.h"
#include "runtime/worker/library.h"

namespace onnxmill::internal {

// Moves ONNX Runtime's values over the channel, as the tensors of protocol.h.
class ValueCodec {
 public:
  // `widths` has the bits of each element type that may cross, by its number.
  ValueCodec(const OrtLibrary& ort, std::vector<int64_t> widths)
      : ort_(ort), widths_(std::move(widths)) {}

  // Reads a whole tensor, even where it then throws a Refusal.
  OrtOwned<OrtValue> Get(Channel& channel) const;
  OrtOwned<OrtValue> MakeSequence(const std::vector<OrtOwned<OrtValue>>& items) const;

  // Appends the tensors that `value` holds: itself, a sequence's items, a map's keys and values, or
  // none for an empty optional. Returns whether it is a tensor itself. Refuses what Put can't send.
  bool Flatten(OrtOwned<OrtValue> value, std::vector<OrtOwned<OrtValue>>& tensors) const;
  void Put(OrtValue* tensor, Channel& channel) const;

 private:
  struct Layout {
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    std::vector<int64_t> dims;

    size_t element_count() const;
  };

  Layout LayoutOf(const OrtValue* tensor) const;
  size_t ByteSize(const Layout& layout) const;
  OrtOwned<OrtValue> Allocate(const Layout& layout) const;
  void* DataOf(OrtValue* tensor) const;

  const OrtLibrary& ort_;
  std::vector<int64_t> widths_;
};

}  // namespace onnxmill::internal
