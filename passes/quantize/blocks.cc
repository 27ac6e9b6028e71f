// Weight-only quantization in blocks along K, in the target's own form or in the standard one.

#include "passes/quantize/blocks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "passes/quantize/importance.h"
#include "passes/quantize/lowering.h"
#include "passes/quantize/method.h"
#include "passes/quantize/support.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/quantized_layouts.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

using Kind = WeightUse::Kind;
using Codes = BlockScheme::Codes;

constexpr int64_t kDefaultBlockSize = 32;

// Blocked DequantizeLinear. A matrix that is multiplied is stored as [K, N], where a runtime
// can fuse it with the product as it loads the model; a table as [entries, width].
class StandardForm {
 public:
  StandardForm(const Weight& weight, int bits, const QuantizeSupport& support)
      : weight_(weight), quantized_(weight.quantized), bits_(bits), support_(support) {}

  absl::Status Lower(const WeightUse& use, Lowering& lowering) const {
    Patch patch;
    const BlockOperands w = Add(patch);
    if (use.kind != Kind::kLookup) {
      const Ref operand = AddTransposeIf(use.crosswise, patch, Dequantize(patch, w, BlockAxis()));
      return lowering.ReplaceOperand(use, operand, std::move(patch));
    }
    Ref rows;
    if (use.crosswise) {
      const Ref whole = Dequantize(patch, w, BlockAxis());
      rows = patch.Add(
          {"Gather"}, {AddTransposeIf(weight_.IsOnlyLookedUp(), patch, whole), use.node->input(1)});
    } else {
      rows = LookUp(patch, w, *use.node);
    }
    patch.Replace(use.node->output(), rows);
    return lowering.Commit(std::move(patch), *use.node);
  }

 private:
  BlockOperands Add(Patch& patch) const {
    const auto stored = [&](const Tensor& it) {
      return weight_.IsOnlyLookedUp() ? Turned(it) : it;
    };
    const Tensor& zero_points = quantized_.zero_points;
    return AddBlockOperands(patch, weight_, AsTypedCodes(stored(quantized_.codes), bits_),
                            stored(quantized_.scales),
                            zero_points ? AsTypedCodes(stored(zero_points), bits_) : Tensor());
  }

  int BlockAxis() const { return weight_.IsOnlyLookedUp() ? 1 : support_.BlockAxis(weight_); }

  Ref Dequantize(Patch& patch, const BlockOperands& w, int axis) const {
    return patch.Add({"DequantizeLinear", {{"axis", axis}, {"block_size", quantized_.block_size}}},
                     {w.codes, w.scales, w.zero_points});
  }

  // Dequantizes only the rows that are asked for. Gather takes no 4-bit types, so they are cast to
  // bytes, which a runtime does once, as it loads the model.
  Ref LookUp(Patch& patch, const BlockOperands& w, const Node& lookup) const {
    Value* indices = lookup.input(1);
    const DataType bytes = quantized_.codes.type();
    const auto rows_of = [&](Ref table, bool is_packed) {
      if (is_packed) table = patch.Add({"Cast", {{"to", bytes}}}, {table});
      return patch.Add({"Gather"},
                       {AddTransposeIf(!weight_.IsOnlyLookedUp(), patch, table), indices});
    };
    const BlockOperands rows = {rows_of(w.codes, bits_ == 4), rows_of(w.scales, false),
                                w.zero_points ? rows_of(w.zero_points, bits_ == 4) : Ref()};
    return support_.DequantizesRows(weight_, bits_, lookup) ? Dequantize(patch, rows, -1)
                                                            : DequantizeByArithmetic(patch, rows);
  }

  Ref DequantizeByArithmetic(Patch& patch, const BlockOperands& rows) const {
    Dims block_of(quantized_.matrix.dims()[0]);
    for (int64_t i = 0; i < std::ssize(block_of); ++i) block_of[i] = i / quantized_.block_size;
    const auto spread = [&](Ref per_block) {
      return patch.Add({"Gather", {{"axis", -1}}}, {per_block, patch.Ints(block_of)});
    };
    const auto as_float = [&](Ref codes) {
      return AddCast(patch, codes, quantized_.codes.type(), weight_.tensor.type());
    };
    Ref steps = as_float(rows.codes);
    if (rows.zero_points) steps = patch.Add({"Sub"}, {steps, spread(as_float(rows.zero_points))});
    return patch.Add({"Mul"}, {steps, spread(rows.scales)});
  }

  const Weight& weight_;
  const QuantizedMatrix& quantized_;
  int bits_;
  const QuantizeSupport& support_;
};

class Blockwise : public Method {
 public:
  Blockwise(const QuantizeOptions& options, const QuantizeSupport& support)
      : bits_(options.weight_bits.value_or(4)),
        block_size_(options.block_size.value_or(kDefaultBlockSize)),
        asymmetric_(options.asymmetric),
        support_(support) {}

  std::string name() const override {
    return absl::StrCat(bits_, " bits in blocks of ", block_size_);
  }

  std::string Refusal(const Weight& weight, ShapeAnalysis&) const override {
    return weight.Has(Kind::kConvolution)
               ? "a convolution has no block-wise form; use --int8-static"
               : "";
  }

  int64_t LeastOpset(const Weight& weight, ShapeAnalysis& shapes) const override {
    const BlockForm* form = ChooseForm(weight, shapes);
    return form ? form->least_opset() : since::kBlockScales;
  }

  absl::Status Study(const Model& model, const std::vector<Weight*>& weights,
                     PassContext& context) override {
    std::vector<Tensor> importance(weights.size());
    if (context.calibration) {
      MILL_ASSIGN_OR_RETURN(importance, MeasureImportance(model, weights, *context.calibration));
    }
    const auto cache = MakeScaleCache();
    const bool will_be_half =
        std::ranges::count(context.later_passes, DataType::kFloat16, &Pass::float_type) > 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      Weight& weight = *weights[i];
      MILL_ASSIGN_OR_RETURN(const auto range, ValueRange(weight.tensor, context.resources));
      const bool is_half = will_be_half || weight.tensor.type() == DataType::kFloat16;
      if (range.has_non_finite || range.magnitude() > (is_half ? 3e4f : 1e37f)) {
        weight.refusal = "it holds values that are not finite, or nearly so";
        continue;
      }
      constexpr float kLeastHalfScale = 0x1p-16f;  // Below it float16 has under eight bits left.
      if (is_half && range.magnitude() > 0 &&
          std::ldexp(range.magnitude(), 1 - bits_) < kLeastHalfScale) {
        weight.refusal = "its scales would be too small for float16";
        continue;
      }
      const BlockForm* form = forms_[weight.name] = ChooseForm(weight, context.shapes);
      const Codes symmetric = form ? form->symmetric_codes() : Codes::kSigned;
      const BlockScheme scheme{bits_, block_size_, asymmetric_ ? Codes::kAsymmetric : symmetric};
      if (!importance[i]) importance[i] = EstimateImportance(weight);
      weight.quantized = QuantizeBlocks(weight.Matrix(), scheme, importance[i], cache);
    }
    return absl::OkStatus();
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    Lowering lowering(model);
    for (const Weight* weight : weights) {
      const BlockForm* form = forms_.at(weight->name);
      for (const WeightUse& use : weight->uses) {
        MILL_RETURN_IF_ERROR(form ? form->Lower(*weight, bits_, use, lowering)
                                  : StandardForm(*weight, bits_, support_).Lower(use, lowering));
      }
    }
    return absl::OkStatus();
  }

 private:
  const BlockForm* ChooseForm(const Weight& weight, ShapeAnalysis& shapes) const {
    return support_.ChooseBlockForm(weight, {bits_, block_size_, asymmetric_}, shapes);
  }

  int bits_;
  int64_t block_size_;
  bool asymmetric_;
  const QuantizeSupport& support_;
  absl::flat_hash_map<std::string, const BlockForm*> forms_;
};

}  // namespace

Tensor Turned(const Tensor& matrix) { return Transposed(matrix, {1, 0}); }

BlockOperands AddBlockOperands(Patch& patch, const Weight& weight, Tensor codes,
                               const Tensor& scales, Tensor zero_points) {
  return {
      patch.Constant(std::move(codes), weight.name + "_quantized"),
      patch.Constant(Converted(scales, weight.tensor.type()), weight.name + "_scale"),
      zero_points ? patch.Constant(std::move(zero_points), weight.name + "_zero_point") : Ref()};
}

std::unique_ptr<Method> BlockMethod(const QuantizeRequest& request) {
  return std::make_unique<Blockwise>(request.options, *request.goal.target->quantization);
}

}  // namespace onnxmill::internal
