#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "passes/fusion/support.h"
#include "passes/precision/support.h"
#include "passes/quantize/support.h"
#include "passes/target.h"
#include "targets/ort/kernels.h"

// Every fault of ONNX Runtime for which a result of standard operators would be wrong there, or
// would not load. The `onnx` target is the standard with these workarounds, and the runtime's own
// targets build on them.
//
// Some passes avoid further faults at no cost, by choosing one of two equal spellings:
//  - merge-clips leaves no Relu before a Clip, which the runtime fails to merge for most types;
//  - the opset adapters leave no Cast from float16 to itself, declare the ranks of a Scan's body,
//    and spell out a BitShift by the type's width, which 1.26 wraps around;
//  - they refuse a Squeeze of an empty list of axes, which the runtime takes to mean all.
namespace onnxmill::internal::ort {

class KernelWorkarounds : public Kernels {
 public:
  using Kernels::Kernels;

  // 1.24 miscounts the padding of an AveragePool unless it is the same on all sides.
  bool Miscomputes(const Operation& operation) const override;
};

class FusionWorkarounds : public FusionSupport {
 public:
  // Up to 1.26, the standard Attention caps the scores after it masks them, so a hidden key scores
  // minus the cap. With a low cap that gives it weight, and the model must then have an opset that
  // those releases refuse. And 1.24 refuses grouped heads together with a bias for each head.
  Rewrite LowerAttention(AttentionBlock& block) const override;
  // No fault: a model may come with MultiHeadAttention, whose projections pack as well.
  std::vector<std::string_view> AttentionOperators() const override;
};

class QuantizeWorkarounds : public QuantizeSupport {
 public:
  // Where the axis is spelled 0, the runtime fuses DequantizeLinear and MatMul into MatMulNBits. It
  // then fails to load the model if the constants are those of an outer graph.
  int BlockAxis(const Weight& weight) const override;
  // It refuses a DequantizeLinear of a single block, as one index would give, and mistakes one
  // before a product of 8-bit weights for static quantization.
  bool DequantizesRows(const Weight& weight, int bits, const Node& lookup) const override;
  // It fuses an AveragePool with the pairs around it, into a kernel that refuses dilations and
  // miscounts the padding of a last, partial window.
  bool ReadsDequantized(const Node& node) const override;

  // No fault: a model may come with the runtime's own Attention, which has no standard int8 form.
  std::string RefuseInt8Product(const Weight& weight, const WeightUse& use,
                                ShapeAnalysis& shapes) const override;
  absl::Status LowerInt8Product(const Weight& weight, const WeightUse& use,
                                Lowering& lowering) const override;
};

class FloatWorkarounds : public precision::FloatSupport {
 public:
  // The runtime spells a bfloat16 Clip with Where, which takes that type only from opset 16.
  int64_t LeastOpset(const Node& node, DataType type) const override;
  // What the CPU provider neither runs in half precision nor casts for.
  void KeepUnrunnable(precision::Flow& flow) const override;
  // The CPU kernel of Attention sums in float16, without SIMD: over Whisper's 1,500 keys it takes
  // minutes, and is off by 6%. A portable model may well run on a GPU, so it gives up float16 only
  // where the keys are known to be many.
  void KeepUnwise(precision::Flow& flow, ShapeAnalysis& shapes) const override;
  std::string CostOfFloat16() const override;
  // See shields.h and accuracy_level.h.
  int64_t RepairAfterRetyping(Model& model) const override;
};

// For a GPU or an NPU, where float16 is fast and the CPU's slow Attention does not run.
class AcceleratorFloats : public FloatWorkarounds {
 public:
  void KeepUnwise(precision::Flow&, ShapeAnalysis&) const override {}
  std::string CostOfFloat16() const override { return ""; }
};

// The standard with all of the above, and with the shields as its last passes.
Target TargetWithWorkarounds(std::string name);

}  // namespace onnxmill::internal::ort
