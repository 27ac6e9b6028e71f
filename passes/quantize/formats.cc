#include "passes/quantize/formats.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace onnxmill::internal {
namespace {

struct Width {
  int bits;
  // Whether zero points can be worth their bytes.
  bool may_be_asymmetric;
  SmoothingStrength smoothing;
};

// Only the channels of one block share a scale. With few bits, a row that smoothing makes larger
// costs its neighbours much.
constexpr Width kWidths[] = {
    {4, true, {6, 0.35, 0.4}},
    {8, false, {6, 0.75, 0.25}},
};

// The first is the default. Blocks of 16 are left out, since their products are much slower.
constexpr int64_t kBlockSizes[] = {32, 64, 128};

}  // namespace

std::string BlockFormat::Name() const {
  return absl::StrCat(bits, " bits in blocks of ", block_size,
                      asymmetric ? " with zero points" : "");
}

SmoothingStrength BlockFormat::Smoothing() const {
  return std::ranges::find(kWidths, bits, &Width::bits)->smoothing;
}

BlockFormat UsualFormat(const QuantizeOptions& options) {
  return {options.weight_bits.value_or(4), options.block_size.value_or(kBlockSizes[0]),
          options.asymmetric};
}

std::vector<BlockFormat> AllowedFormats(const QuantizeOptions& options) {
  const BlockFormat usual = UsualFormat(options);
  std::vector<int64_t> sizes = {usual.block_size};
  if (options.max_size && !options.block_size)
    sizes.assign(std::begin(kBlockSizes), std::end(kBlockSizes));
  std::vector<BlockFormat> formats;
  for (const Width& width : kWidths) {
    if (width.bits < usual.bits) continue;
    for (const int64_t size : sizes) {
      formats.push_back({width.bits, size, usual.asymmetric});
      if (options.max_size && width.may_be_asymmetric && !usual.asymmetric)
        formats.push_back({width.bits, size, true});
    }
  }
  return formats;
}

}  // namespace onnxmill::internal
