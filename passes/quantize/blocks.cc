// Weight-only quantization in blocks along K, as ONNX Runtime's operators or as standard ones.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "passes/accuracy_level.h"
#include "passes/quantize/importance.h"
#include "passes/quantize/lowering.h"
#include "passes/quantize/method.h"
#include "toolkit/base/status.h"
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

Tensor Turned(const Tensor& matrix) { return Transposed(matrix, {1, 0}); }

struct Operands {
  Ref codes;
  Ref scales;
  Ref zero_points;
};

// In the order in which they share one search while they are saved.
Operands AddOperands(Patch& patch, const Weight& weight, Tensor codes, const Tensor& scales,
                     Tensor zero_points) {
  return {
      patch.Constant(std::move(codes), weight.name + "_quantized"),
      patch.Constant(Converted(scales, weight.tensor.type()), weight.name + "_scale"),
      zero_points ? patch.Constant(std::move(zero_points), weight.name + "_zero_point") : Ref()};
}

// MatMulNBits and GatherBlockQuantized, which can share one copy: [N, blocks, bytes].
class RuntimeForm {
 public:
  RuntimeForm(const Weight& weight, int bits, Target target)
      : weight_(weight), quantized_(weight.quantized), bits_(bits), target_(target) {}

  absl::Status Lower(const WeightUse& use, Lowering& lowering) const {
    if (use.kind == Kind::kLookup) return LowerLookup(use, lowering);
    Operation operation = OperationOf("MatMulNBits");
    operation.attributes.emplace_back("K", quantized_.matrix.dims()[0]);
    operation.attributes.emplace_back("N", quantized_.matrix.dims()[1]);
    if (target_ == Target::kOrtCpu) RequestInt8Kernel(operation, weight_.tensor.type());
    // The CUDA kernel takes no bias.
    return lowering.ReplaceProduct(
        weight_, use, target_ == Target::kOrtCpu, [&](Patch& patch, Ref input, Ref bias) {
          const Operands w = Add(patch);
          return patch.Add(operation, {input, w.codes, w.scales, w.zero_points, nullptr, bias});
        });
  }

 private:
  Operation OperationOf(const char* type) const {
    return {type, {{"bits", bits_}, {"block_size", quantized_.block_size}}, kMicrosoftDomain};
  }

  Operands Add(Patch& patch) const {
    Tensor codes = AsPackedRows(Turned(quantized_.codes), bits_, quantized_.block_size);
    const int64_t blocks = quantized_.scales.dims()[0];
    if (!weight_.IsOnlyLookedUp()) {
      codes = codes.Reshaped({codes.dims()[0], blocks, codes.dims()[1] / blocks});
    }
    const Tensor& zero_points = quantized_.zero_points;
    return AddOperands(
        patch, weight_, codes, Turned(quantized_.scales),
        zero_points ? AsPackedRows(Turned(zero_points), bits_, 8 / bits_) : Tensor());
  }

  absl::Status LowerLookup(const WeightUse& use, Lowering& lowering) const {
    Patch patch;
    Operands w = Add(patch);
    if (!weight_.IsOnlyLookedUp()) w.codes = patch.Add({"Reshape"}, {w.codes, patch.Ints({0, -1})});
    Ref rows = patch.Add(OperationOf("GatherBlockQuantized"),
                         {w.codes, use.node->input(1), w.scales, w.zero_points});
    if (const int64_t width = quantized_.matrix.dims()[0]; width % quantized_.block_size != 0) {
      rows = AddSlice(patch, lowering.opset(), rows, {0}, {width}, {-1});
    }
    patch.Replace(use.node->output(), rows);
    return lowering.Commit(std::move(patch), *use.node);
  }

  const Weight& weight_;
  const QuantizedMatrix& quantized_;
  int bits_;
  Target target_;
};

// Blocked DequantizeLinear. A matrix that is multiplied is stored as [K, N], which ONNX Runtime
// fuses into MatMulNBits as it loads the model; a table as [entries, width].
class StandardForm {
 public:
  StandardForm(const Weight& weight, int bits)
      : weight_(weight), quantized_(weight.quantized), bits_(bits) {}

  absl::Status Lower(const WeightUse& use, Lowering& lowering) const {
    Patch patch;
    const Operands w = Add(patch);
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
  Operands Add(Patch& patch) const {
    const auto stored = [&](const Tensor& it) {
      return weight_.IsOnlyLookedUp() ? Turned(it) : it;
    };
    const Tensor& zero_points = quantized_.zero_points;
    return AddOperands(patch, weight_, AsTypedCodes(stored(quantized_.codes), bits_),
                       stored(quantized_.scales),
                       zero_points ? AsTypedCodes(stored(zero_points), bits_) : Tensor());
  }

  // ONNX Runtime fuses only where the axis is spelled 0, and then fails to load the model if the
  // constants are those of an outer graph.
  int BlockAxis() const {
    if (weight_.IsOnlyLookedUp()) return 1;
    const auto is_nested = [](const WeightUse& use) { return use.node->graph().owner(); };
    return std::ranges::any_of(weight_.uses, is_nested) ? -2 : 0;
  }

  Ref Dequantize(Patch& patch, const Operands& w, int axis) const {
    return patch.Add({"DequantizeLinear", {{"axis", axis}, {"block_size", quantized_.block_size}}},
                     {w.codes, w.scales, w.zero_points});
  }

  // Dequantizes only the rows that are asked for. Gather takes no 4-bit types, so they are cast to
  // bytes, which a runtime does once, as it loads the model.
  Ref LookUp(Patch& patch, const Operands& w, const Node& lookup) const {
    Value* indices = lookup.input(1);
    const DataType bytes = quantized_.codes.type();
    const auto rows_of = [&](Ref table, bool is_packed) {
      if (is_packed) table = patch.Add({"Cast", {{"to", bytes}}}, {table});
      return patch.Add({"Gather"},
                       {AddTransposeIf(!weight_.IsOnlyLookedUp(), patch, table), indices});
    };
    const Operands rows = {rows_of(w.codes, bits_ == 4), rows_of(w.scales, false),
                           w.zero_points ? rows_of(w.zero_points, bits_ == 4) : Ref()};
    // ONNX Runtime refuses a DequantizeLinear of a single block, as one index would give, and
    // mistakes one before a product of 8-bit weights for static quantization.
    const auto is_product = [](const Use& use) { return use.node->IsAnyOf({"Gemm", "MatMul"}); };
    const bool misleads = quantized_.scales.dims()[0] == 1 ||
                          (bits_ == 8 && std::ranges::any_of(lookup.output()->uses(), is_product));
    return misleads ? DequantizeByArithmetic(patch, rows) : Dequantize(patch, rows, -1);
  }

  Ref DequantizeByArithmetic(Patch& patch, const Operands& rows) const {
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
};

class Blockwise : public Method {
 public:
  Blockwise(const QuantizeOptions& options, Target target)
      : bits_(options.weight_bits.value_or(4)),
        block_size_(options.block_size.value_or(kDefaultBlockSize)),
        asymmetric_(options.asymmetric),
        target_(target) {}

  std::string name() const override {
    return absl::StrCat(bits_, " bits in blocks of ", block_size_);
  }

  std::string Refusal(const Weight& weight, ShapeAnalysis&) const override {
    return weight.Has(Kind::kConvolution)
               ? "a convolution has no block-wise form; use --int8-static"
               : "";
  }

  int64_t LeastOpset(const Weight& weight, ShapeAnalysis& shapes) const override {
    return HasRuntimeForm(weight, shapes) ? 11 : 21;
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
      const Codes symmetric =
          HasRuntimeForm(weight, context.shapes) ? Codes::kCentred : Codes::kSigned;
      const BlockScheme scheme{bits_, block_size_, asymmetric_ ? Codes::kAsymmetric : symmetric};
      if (!importance[i]) importance[i] = EstimateImportance(weight);
      weight.quantized = QuantizeBlocks(weight.Matrix(), scheme, importance[i], cache);
      if (HasRuntimeForm(weight, context.shapes)) in_runtime_form_.insert(weight.name);
    }
    return absl::OkStatus();
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    Lowering lowering(model);
    for (const Weight* weight : weights) {
      for (const WeightUse& use : weight->uses) {
        MILL_RETURN_IF_ERROR(in_runtime_form_.contains(weight->name)
                                 ? RuntimeForm(*weight, bits_, target_).Lower(use, lowering)
                                 : StandardForm(*weight, bits_).Lower(use, lowering));
      }
    }
    return absl::OkStatus();
  }

 private:
  bool HasRuntimeForm(const Weight& weight, ShapeAnalysis& shapes) const {
    if (target_ == Target::kOnnx || weight.HasCrosswiseUse()) return false;
    if (weight.tensor.type() == DataType::kBfloat16) return false;
    // GatherBlockQuantized misreads the rows of zero points that end in half a byte.
    const int64_t blocks = (weight.Matrix().dims()[0] + block_size_ - 1) / block_size_;
    if (weight.Has(Kind::kLookup) && asymmetric_ && blocks * bits_ % 8 != 0) return false;
    return std::ranges::all_of(weight.uses, [&](const WeightUse& use) {
      return use.kind != Kind::kAttention || CanUnpackAttention(*use.node, shapes);
    });
  }

  int bits_;
  int64_t block_size_;
  bool asymmetric_;
  Target target_;
  absl::flat_hash_set<std::string> in_runtime_form_;
};

}  // namespace

std::unique_ptr<Method> BlockMethod(const QuantizeRequest& request) {
  return std::make_unique<Blockwise>(request.options, request.goal.target);
}

}  // namespace onnxmill::internal
