#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/quantize/lowering.h"
#include "passes/quantize/options.h"
#include "toolkit/kernels/range.h"
#include "toolkit/pass/pass.h"

// What the calibrated methods share: pairs of QuantizeLinear and DequantizeLinear, and the int8
// weights and int32 biases of the nodes between them.
namespace onnxmill::internal {

// The unsigned codes of an activation: value = (code - zero_point) * scale.
struct Grid {
  // The finest that covers the range and 0.
  Grid(const kernels::Range& range, int bits);
  Grid(float scale, int zero_point, int bits) : scale(scale), zero_point(zero_point), bits(bits) {}

  DataType type() const { return bits == 8 ? DataType::kUint8 : DataType::kUint16; }
  int highest_code() const { return (1 << bits) - 1; }
  kernels::Range range() const;
  bool ClampsAtLeastTo(std::pair<double, double> bounds) const;

  float scale = 1;
  int zero_point = 0;
  int bits;
};

int64_t LeastOpsetOfPairs(int bits);
CalibrationMethod CalibrationMethodOf(const QuantizeOptions& options);

// Whether the samples gave a finite range that is more than 0.
bool IsUsable(const kernels::Range& range);
// Tells the user of each value whose range is not.
void NoteMissingRanges(const std::vector<const Value*>& values,
                       const std::vector<kernels::Range>& ranges, PassContext& context);

// Adds a pair for `value` at the end of `graph`, and returns its result, which nothing reads yet.
// If that is to replace the value for all its readers, it takes over the name of an output, and
// does the work of a Relu or a Clip that made the value.
Value* AddPair(Value& value, Graph& graph, const Grid& grid, bool replaces_value);

// Of a convolution or a product that reads its first input from a pair.
struct IntegerInput {
  float scale;
  const std::vector<double>* means;  // Of its channels.
};
using IntegerInputs = absl::flat_hash_map<const Node*, IntegerInput>;

// A bias is counted in steps of input scale * weight scale. Where it would take too many, as in a
// pruned channel, this raises the weight's scale.
absl::Status MakeRoomForBiases(Weight& weight, const IntegerInputs& inputs, Int8Range range);
// Has the use read the weight through DequantizeLinear; its bias too, if it is among `inputs`.
absl::Status DequantizeWeight(const Weight& weight, const WeightUse& use,
                              const IntegerInputs& inputs, Lowering& lowering);

}  // namespace onnxmill::internal
