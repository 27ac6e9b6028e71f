// Weight-only quantization in blocks along K, in the target's own form or in the standard one.

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "passes/quantize/blocks.h"
#include "passes/quantize/importance.h"
#include "passes/quantize/lowering.h"
#include "passes/quantize/method.h"
#include "passes/quantize/smoothing.h"
#include "passes/quantize/storage.h"
#include "passes/quantize/support.h"
#include "passes/quantize/vocabulary.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

using Codes = BlockScheme::Codes;

// Below this, the two nodes that narrow scales need take as much room as they save.
constexpr int64_t kFewestNarrowScales = 1024;

// Compensation sees all samples later, and a few tell how large each channel is.
constexpr int64_t kSamplesForSizes = 6;

bool WillBeHalf(const Weight& weight, const PassContext& context) {
  return weight.tensor.type() == DataType::kFloat16 ||
         std::ranges::count(context.later_passes, DataType::kFloat16, &Pass::float_type) > 0;
}

std::string RefuseRange(const kernels::Range& range, int bits, bool is_half) {
  if (range.has_non_finite || range.magnitude() > (is_half ? 3e4f : 1e37f))
    return "it holds values that are not finite, or nearly so";
  constexpr float kLeastHalfScale = 0x1p-16f;  // Below it float16 has under eight bits left.
  const bool underflows =
      range.magnitude() > 0 && std::ldexp(range.magnitude(), 1 - bits) < kLeastHalfScale;
  return is_half && underflows ? "its scales would be too small for float16" : "";
}

class Blockwise : public Method {
 public:
  explicit Blockwise(const QuantizeRequest& request)
      : request_(request),
        usual_(UsualFormat(request.options)),
        support_(*request.goal.target->quantization) {}

  std::string name() const override { return usual_.Name(); }

  std::string Refusal(const Weight&, ShapeAnalysis&) const override { return ""; }

  int64_t LeastOpset(const Weight& weight, ShapeAnalysis& shapes) const override {
    if (!weight.IsMatrix()) return since::kBroadcasting;
    const BlockForm* form = support_.ChooseBlockForm(weight, usual_, shapes);
    return form ? form->least_opset() : since::kBlockScales;
  }

  absl::StatusOr<int64_t> Prepare(Model& model, const std::vector<Weight*>& weights,
                                  PassContext& context) override {
    const QuantizeOptions& options = request_.options;
    const bool widens_frequent =
        !options.max_size && !options.max_error && usual_.bits < 8 && request_.Compensates(context);
    if (!widens_frequent && !(options.max_size && context.calibration)) return 0;
    // A table that is only looked up has no logits to get wrong.
    std::vector<Weight*> tables = weights;
    if (widens_frequent) std::erase_if(tables, std::mem_fn(&Weight::IsOnlyLookedUp));
    MILL_ASSIGN_OR_RETURN(
        const std::vector<Tensor> frequent,
        SplitVocabularies(model, tables, options.min_elements.value_or(default_min_elements())));
    if (widens_frequent) in_8_bits_ = frequent;
    return std::ssize(frequent);
  }

  absl::Status Study(const Model& model, const std::vector<Weight*>& weights,
                     PassContext& context) override {
    std::vector<Weight*> matrices;
    for (Weight* weight : weights) {
      MILL_ASSIGN_OR_RETURN(const auto range, ValueRange(weight->tensor, context.resources));
      weight->refusal = RefuseRange(range, weight->IsMatrix() ? FormatOf(*weight).bits : 8,
                                    WillBeHalf(*weight, context));
      if (!weight->refusal.empty()) continue;
      weight->IsMatrix() ? matrices.push_back(weight) : StudyForStorage(*weight, cache_);
      ranges_[weight->name] = range;
    }
    std::vector<MeasuredChannels> measured(matrices.size());
    if (Calibration* calibration = context.calibration) {
      SampleRange samples = calibration->all_samples();
      if (request_.Compensates(context)) samples.end = std::min(samples.end, kSamplesForSizes);
      MILL_ASSIGN_OR_RETURN(measured, MeasureChannels(model, matrices, samples, *calibration));
    }
    for (size_t i = 0; i < matrices.size(); ++i) {
      Weight& weight = *matrices[i];
      auto& [importance, sizes] = measured[i];
      importance_[weight.name] = importance ? importance : EstimateImportance(weight);
      if (importance) {
        MILL_ASSIGN_OR_RETURN(sizes_[weight.name], MeasureSizes(weight, std::move(sizes)));
      }
      SetFormat(weight, FormatOf(weight), context);
    }
    return absl::OkStatus();
  }

  std::vector<Weight> Alternatives(const Weight& weight, PassContext& context) const override {
    std::vector<Weight> alternatives;
    if (!weight.scheme) return alternatives;
    for (const BlockFormat& format : AllowedFormats(request_.options)) {
      if (!RefuseRange(ranges_.at(weight.name), format.bits, WillBeHalf(weight, context)).empty())
        continue;
      Weight other = weight;
      SetFormat(other, format, context);
      // Another form may need another opset.
      if (other.form == weight.form && other.scheme != weight.scheme)
        alternatives.push_back(std::move(other));
    }
    return alternatives;
  }

  absl::Status Apply(Model& model, const std::vector<Weight*>& weights) const override {
    // These change no node, so they go before any node is replaced.
    for (const Weight* weight : weights) {
      if (!weight->scheme) LowerToStorage(*weight);
    }
    Lowering lowering(model);
    for (const Weight* weight : weights) {
      if (!weight->scheme) continue;
      for (const WeightUse& use : weight->uses) {
        MILL_RETURN_IF_ERROR(weight->form
                                 ? weight->form->Lower(*weight, use, lowering)
                                 : LowerToStandardBlocks(*weight, use, support_, lowering));
      }
    }
    return absl::OkStatus();
  }

 private:
  BlockFormat FormatOf(const Weight& weight) const {
    BlockFormat format = usual_;
    if (std::ranges::count(in_8_bits_, weight.tensor) > 0) format.bits = 8;
    return format;
  }

  void SetFormat(Weight& weight, const BlockFormat& blocks, PassContext& context) const {
    weight.format = blocks.Name();
    weight.form = support_.ChooseBlockForm(weight, blocks, context.shapes);
    const Codes symmetric = weight.form ? weight.form->symmetric_codes() : Codes::kSigned;
    const auto converts = [](const Pass* pass) { return pass->float_type != DataType::kUndefined; };
    const bool is_integer = weight.form && weight.form->multiplies_in_int8() &&
                            weight.tensor.type() == DataType::kFloat &&
                            std::ranges::none_of(context.later_passes, converts);
    const bool narrows = is_integer &&
                         weight.initializer->graph().model().opset() >= since::kBfloat16 &&
                         weight.tensor.element_count() / blocks.block_size >= kFewestNarrowScales;
    const BlockScheme scheme{blocks.bits, blocks.block_size,
                             blocks.asymmetric ? Codes::kAsymmetric : symmetric, narrows};
    weight.scheme = scheme;
    weight.smoothing = {};
    weight.quantizes_input_blocks = is_integer;
    if (const auto sizes = sizes_.find(weight.name); is_integer && sizes != sizes_.end()) {
      SmoothBlocks(weight, sizes->second, blocks.Smoothing());
    } else if (is_integer) {
      Smooth(weight, blocks.Smoothing());
    }
    Tensor matrix = weight.Matrix(), importance = importance_.at(weight.name);
    if (const auto& [of_rows, of_inputs] = weight.smoothing; of_rows) {
      matrix = Scaled(matrix, of_rows);
      if (importance) importance = Scaled(Scaled(importance, of_inputs), of_inputs);
    }
    weight.quantized = QuantizeBlocks(matrix, scheme, importance, cache_);
  }

  QuantizeRequest request_;
  BlockFormat usual_;
  const QuantizeSupport& support_;
  std::shared_ptr<ScaleCache> cache_ = MakeScaleCache();
  std::vector<Tensor> in_8_bits_;
  // By the weight's name.
  absl::flat_hash_map<std::string, kernels::Range> ranges_;
  absl::flat_hash_map<std::string, Tensor> importance_;
  absl::flat_hash_map<std::string, ChannelSizes> sizes_;
};

}  // namespace

std::unique_ptr<Method> BlockMethod(const QuantizeRequest& request) {
  return std::make_unique<Blockwise>(request);
}

}  // namespace onnxmill::internal
