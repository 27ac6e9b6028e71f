#pragma once

#include <cstdint>

// The first opset of the standard domain with each feature that a rewrite depends on. How a node
// is carried across such a change is in passes/opset/adapters.
namespace onnxmill::internal::since {

// Cast names its type by a number, no longer in a string.
inline constexpr int64_t kNumberedCast = 6;
// Operands broadcast as in NumPy. Before it, many operators meant something else, so it is the
// oldest opset that is rewritten or converted.
inline constexpr int64_t kBroadcasting = 7;
// Max, Mean, Min and Sum broadcast too.
inline constexpr int64_t kVariadicBroadcasting = 8;
// Scan has no batch axis, and no sequence lengths before its other inputs.
inline constexpr int64_t kUnbatchedScan = 9;
inline constexpr int64_t kWhere = 9;
// Slice takes its bounds as inputs, and has steps.
inline constexpr int64_t kSliceInputs = 10;
inline constexpr int64_t kClipInputs = 11;
inline constexpr int64_t kPadInputs = 11;
// Resize has `roi` before its scales.
inline constexpr int64_t kResizeRegion = 11;
inline constexpr int64_t kGemmWithoutBias = 11;
inline constexpr int64_t kRange = 11;
inline constexpr int64_t kNegativeAxes = 11;
inline constexpr int64_t kDynamicQuantizeLinear = 11;
inline constexpr int64_t kIntegerClip = 12;
// Split takes its sizes as an input.
inline constexpr int64_t kSplitInput = 13;
// Squeeze, Unsqueeze and ReduceSum take their axes as an input.
inline constexpr int64_t kAxesInput = 13;
// Softmax works along one axis, by default the last, and no longer along all from `axis` on.
inline constexpr int64_t kOneAxisSoftmax = 13;
inline constexpr int64_t kBfloat16 = 13;
// QuantizeLinear and DequantizeLinear take a scale for each channel.
inline constexpr int64_t kChannelScales = 13;
inline constexpr int64_t kReshapeAllowZero = 14;
inline constexpr int64_t kIdentityOfSequences = 14;
// Shape has `start` and `end`.
inline constexpr int64_t kShapeSlices = 15;
inline constexpr int64_t kBfloat16Where = 16;
inline constexpr int64_t kLayerNormalization = 17;
// The other reductions take their axes as an input too.
inline constexpr int64_t kReductionAxesInput = 18;
inline constexpr int64_t kGelu = 20;
// QuantizeLinear and DequantizeLinear take a scale for each block, and 4-bit codes.
inline constexpr int64_t kBlockScales = 21;
inline constexpr int64_t kSixteenBitCodes = 21;
// Convolutions, pools and recurrent layers take bfloat16 too.
inline constexpr int64_t kBfloat16Everywhere = 22;
// RMSNormalization and RotaryEmbedding came with it.
inline constexpr int64_t kAttention = 23;
// Gemm's first operand may have any rank.
inline constexpr int64_t kBatchedGemm = 29;

}  // namespace onnxmill::internal::since
