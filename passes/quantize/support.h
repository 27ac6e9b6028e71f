#pragma once

#include <cstdint>
#include <string>

#include "passes/quantize/formats.h"
#include "passes/quantize/lowering.h"
#include "passes/quantize/weights.h"

namespace onnxmill::internal {

// A target's own operators for weights that are quantized in blocks.
class BlockForm {
 public:
  virtual ~BlockForm() = default;

  virtual int64_t least_opset() const = 0;
  // How it wants the codes of a weight without zero points.
  virtual BlockScheme::Codes symmetric_codes() const = 0;
  // Whether, in a float32 model, a product quantizes its input block by block. The form must then
  // apply the weight's smoothing, and take scales that are cast from bfloat16 as the model loads.
  virtual bool multiplies_in_int8() const { return false; }
  virtual absl::Status Lower(const Weight& weight, const WeightUse& use,
                             Lowering& lowering) const = 0;
};

// The operators that a target reads quantized weights with. As it stands, the standard ones.
class QuantizeSupport {
 public:
  virtual ~QuantizeSupport() = default;

  // One that suits every use of the weight. Null stands for a blocked DequantizeLinear.
  virtual const BlockForm* ChooseBlockForm(const Weight&, const BlockFormat&,
                                           ShapeAnalysis&) const {
    return nullptr;
  }
  // How that DequantizeLinear spells the first axis of a matrix that is multiplied: 0 or -2.
  virtual int BlockAxis(const Weight&) const { return 0; }
  // Whether the rows that a Gather picks may go through DequantizeLinear, or need a Cast and a Mul.
  virtual bool DequantizesRows(const Weight&, int /*bits*/, const Node& /*lookup*/) const {
    return true;
  }

  // For a kProduct or kAttention use of an int8 weight whose input is quantized in each run: why it
  // can't be rewritten, or "", and the rewrite.
  virtual std::string RefuseInt8Product(const Weight& weight, const WeightUse& use,
                                        ShapeAnalysis& shapes) const;
  virtual absl::Status LowerInt8Product(const Weight& weight, const WeightUse& use,
                                        Lowering& lowering) const;

  // Whether a recurrent layer that computes in `type` is faster in int8, and the rewrite of one
  // that is. The weights are as in recurrent.h.
  virtual bool HasInt8Recurrence(const Node&, DataType /*type*/) const { return false; }
  virtual absl::Status LowerInt8Recurrence(Node& node, const Weight& of_input,
                                           const Weight& of_state, Lowering& lowering) const;

  // Whether the runtime computes in integers alone, so that --int8-static must put a pair around
  // every operator, and not only around those that gain from it.
  virtual bool QuantizesEveryOperator() const { return false; }
  // Whether the node may directly follow a QuantizeLinear and DequantizeLinear pair.
  virtual bool ReadsDequantized(const Node&) const { return true; }
};

}  // namespace onnxmill::internal
