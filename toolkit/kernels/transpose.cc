#include "toolkit/kernels/transpose.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "toolkit/kernels/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "toolkit/kernels/transpose.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace onnxmill::internal::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Transposes the square whose rows are one 128-bit vector each. Interleaving the upper rows with
// the lower ones rotates the bits of every element's index by one; log2(side) rounds swap row and
// column.
template <typename T>
HWY_INLINE void TransposeSquare(const T* in, size_t in_stride, T* out, size_t out_stride) {
  constexpr size_t kSide = 16 / sizeof(T);
  const hn::Full128<T> tag;
  hn::Vec<decltype(tag)> rows[kSide];
  hn::Vec<decltype(tag)> mixed[kSide];
  HWY_UNROLL(16)
  for (size_t r = 0; r < kSide; ++r) rows[r] = hn::LoadU(tag, in + r * in_stride);
  HWY_UNROLL(4)
  for (size_t round = 1; round < kSide; round *= 2) {
    HWY_UNROLL(8)
    for (size_t r = 0; r < kSide / 2; ++r) {
      mixed[2 * r] = hn::InterleaveLower(tag, rows[r], rows[r + kSide / 2]);
      mixed[2 * r + 1] = hn::InterleaveUpper(tag, rows[r], rows[r + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (size_t r = 0; r < kSide; ++r) rows[r] = mixed[r];
  }
  HWY_UNROLL(16)
  for (size_t r = 0; r < kSide; ++r) hn::StoreU(rows[r], tag, out + r * out_stride);
}

template <typename T>
void TransposeElements(const void* source, size_t in_stride, size_t rows, size_t columns,
                       void* destination, size_t out_stride) {
  constexpr size_t kSide = 16 / sizeof(T);
  constexpr size_t kBand = 64 / sizeof(T);  // Rows that fill one cache line of the output.
  const T* in = static_cast<const T*>(source);
  T* out = static_cast<T*>(destination);
  const size_t square_rows = rows - rows % kSide;
  const size_t square_columns = columns - columns % kSide;
  for (size_t band = 0; band < square_rows; band += kBand) {
    for (size_t c = 0; c < square_columns; c += kSide) {
      for (size_t r = band; r < std::min(band + kBand, square_rows); r += kSide) {
        TransposeSquare(in + r * in_stride + c, in_stride, out + c * out_stride + r, out_stride);
      }
    }
  }
  for (size_t r = 0; r < rows; ++r) {
    for (size_t c = r < square_rows ? square_columns : 0; c < columns; ++c) {
      std::memcpy(out + c * out_stride + r, in + r * in_stride + c, sizeof(T));
    }
  }
}

void TransposeAnySize(const void* in, size_t in_stride, size_t rows, size_t columns,
                      size_t element_bytes, void* out, size_t out_stride) {
  switch (element_bytes) {
    case 1:
      return TransposeElements<uint8_t>(in, in_stride, rows, columns, out, out_stride);
    case 2:
      return TransposeElements<uint16_t>(in, in_stride, rows, columns, out, out_stride);
    case 4:
      return TransposeElements<uint32_t>(in, in_stride, rows, columns, out, out_stride);
    case 8:
      return TransposeElements<uint64_t>(in, in_stride, rows, columns, out, out_stride);
    default:
      for (size_t r = 0; r < rows; ++r) {
        for (size_t c = 0; c < columns; ++c) {
          std::memcpy(static_cast<char*>(out) + (c * out_stride + r) * element_bytes,
                      static_cast<const char*>(in) + (r * in_stride + c) * element_bytes,
                      element_bytes);
        }
      }
  }
}

}  // namespace onnxmill::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxmill::internal::kernels {

HWY_EXPORT(TransposeAnySize);

void Transpose(const void* in, size_t in_stride, size_t rows, size_t columns, size_t element_bytes,
               void* out, size_t out_stride) {
  HWY_DYNAMIC_DISPATCH(TransposeAnySize)(in, in_stride, rows, columns, element_bytes, out,
                                         out_stride);
}

}  // namespace onnxmill::internal::kernels
#endif
