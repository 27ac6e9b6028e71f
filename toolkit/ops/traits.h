#pragma once

#include <cstdint>

// The vocabulary in which toolkit/ops/rows.cc describes operators.
namespace onnxmill::internal {

// What an operator does to the floats that pass through it. Each described operator has one.
enum class Category {
  kUndescribed,  // Its nodes are opaque, though some traits and the signature may be known.
  kMoves,        // Copies them, and so is exact in any type.
  kTests,        // Makes integers or truth values of them.
  kLight,        // Cheap arithmetic: elementwise, reductions, pools.
  kBounds,       // Light, with results of ordinary size whatever comes in.
  kNormalizes,   // A fused norm, which keeps its statistics in float32 by itself.
  kHeavy,        // Products, and all else: where half precision pays.
};

// A set of the bits below. Each holds in every version of the operator, unless it says otherwise.
using Traits = uint64_t;

namespace trait {

// How the elements of the result come about.

// Equal inputs may give different results. Ask IsRandom, which also knows when Dropout is not.
inline constexpr Traits kRandom = 1ULL << 0;
// One input, and each output element depends on the input element at its place alone.
inline constexpr Traits kUnary = 1ULL << 1;
// The same for several inputs, which broadcast: Add, Less, Where. See opsets.h for since when.
inline constexpr Traits kBroadcasts = 1ULL << 2;
// Swapping its two inputs changes no bit of the result.
inline constexpr Traits kCommutative = 1ULL << 3;
// Output 0 has the type and the shape of input 0.
inline constexpr Traits kLikeInput = 1ULL << 4;
// It keeps the elements of input 0 and their order, under another shape.
inline constexpr Traits kReshapes = 1ULL << 5;
// Every output element is an element of input 0, which may be moved, repeated or left out.
inline constexpr Traits kRearranges = 1ULL << 6;
// It reduces input 0 along `axes`, with `keepdims`.
inline constexpr Traits kReduces = 1ULL << 7;
// It gives input 0 another type.
inline constexpr Traits kCasts = 1ULL << 8;
// It reads the shape of input 0, and none of its elements.
inline constexpr Traits kReadsShape = 1ULL << 9;
// The size of its result depends on the elements of its input, and is bounded by their number.
inline constexpr Traits kFilters = 1ULL << 10;
// Its later outputs may be dropped. Elsewhere their number has a meaning, as in Split.
inline constexpr Traits kOptionalOutputs = 1ULL << 11;

// Layers.

// Each output element sums the products of a slice of one operand with a slice of another.
inline constexpr Traits kProduct = 1ULL << 12;
// A product of float matrices, which at most transposes, scales and adds a bias.
inline constexpr Traits kMatrixProduct = 1ULL << 13;
// It slides the filters of input 1 over input 0, whose channels are on axis 1.
inline constexpr Traits kConvolves = 1ULL << 14;
inline constexpr Traits kRecurrent = 1ULL << 15;
inline constexpr Traits kAttention = 1ULL << 16;
// It fails where the batch or the sequence of input 0 is empty.
inline constexpr Traits kRejectsEmpty = 1ULL << 17;
// It multiplies each row of input 0 by the matrix whose codes are input 1.
inline constexpr Traits kQuantizedProduct = 1ULL << 25;

// Numbers.

// It makes quantized activations, or computes on them, with scales that need float32.
inline constexpr Traits kQuantized = 1ULL << 18;
// It rounds a float input to a few bits.
inline constexpr Traits kQuantizesInput = 1ULL << 19;
// It reads a weight that is quantized in blocks, to as many bits as its attribute `bits` says.
inline constexpr Traits kBlockWeight = 1ULL << 20;
// A small error in an operand can make a large one in the result, as in Floor or Sin.
inline constexpr Traits kSensitive = 1ULL << 21;

// Folding. tests/differential/folding_test.py shows that the runtime agrees with onnx's reference.

// On any values, since it only copies elements or compares them with zero.
inline constexpr Traits kFoldsAnyValues = 1ULL << 22;
// Unless an integer needs more than 32 bits.
inline constexpr Traits kFolds = 1ULL << 23;

// An experimental operator of the first opsets, which onnx no longer has a schema for there.
inline constexpr Traits kRetired = 1ULL << 24;

}  // namespace trait

// A set of input positions.
using InputSet = uint32_t;

template <typename... Index>
constexpr InputSet Inputs(Index... index) {
  return (0U | ... | (1U << index));
}

constexpr bool Contains(InputSet inputs, int index) {
  return index < 32 && (inputs >> index & 1U) != 0;
}

// The inputs that have a special job, in any version of the operator.
struct InputRoles {
  // Shape inference reads their elements, as it does those of Reshape's second input.
  InputSet sizes = 0;
  // Floats that hold sizes, rates or indices, and keep their type when the data changes theirs.
  InputSet parameters = 0;
  // Added to each channel of the result.
  InputSet bias = 0;
  // What a norm over the last axes multiplies its result by, and then adds to it.
  InputSet gain = 0;
  InputSet shift = 0;
};

}  // namespace onnxmill::internal
