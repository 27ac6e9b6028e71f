#pragma once

#include <cstdint>

#include "toolkit/tensor/tensor.h"

// Matrices of codes, one to a byte, in the forms that operators take. Making one reads nothing.
namespace onnxmill::internal {

// As ONNX's own types: with 4 bits, int4 or uint4, packed across the ends of rows.
Tensor AsTypedCodes(const Tensor& codes, int bits);

// As ONNX Runtime's operators take them: uint8, each row padded with zeros to a multiple of
// `multiple` codes, which must fill whole bytes, and packed by itself.
Tensor AsPackedRows(const Tensor& codes, int bits, int64_t multiple);

// The reverse, for 2, 4 or 8 bits: the first `count` codes of each row. With `is_centred` they are
// int8, less 2^(bits - 1).
Tensor FromPackedRows(const Tensor& rows, int bits, int64_t count, bool is_centred);

// Each row padded with zeros to a multiple of `multiple` codes.
Tensor PaddedRows(const Tensor& codes, int64_t multiple);

// A tensor of a one-byte type whose elements are all the same.
Tensor FilledCodes(DataType type, Dims dims, uint8_t code);

}  // namespace onnxmill::internal
