#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "toolkit/base/rounding.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal::io {

struct FilePiece {
  int64_t offset = 0;
  Tensor bytes;

  int64_t end() const { return offset + bytes.byte_size(); }
};

// Every byte of a file, before any is read or computed. Gaps between the pieces are zeros.
struct FilePlan {
  std::string name;
  int64_t size = 0;
  std::vector<FilePiece> pieces;

  void Append(Tensor bytes) {
    if (bytes.byte_size() == 0) return;
    pieces.push_back({size, std::move(bytes)});
    size = pieces.back().end();
  }
  void Append(std::string bytes) {
    const int64_t count = std::ssize(bytes);
    Append(Tensor::FromBytes(DataType::kUint8, {count}, std::move(bytes)));
  }
  void Append(ByteRange range, int64_t count) {
    Append(Tensor::FromRange(DataType::kUint8, {count}, std::move(range), count));
  }
};

}  // namespace onnxmill::internal::io
