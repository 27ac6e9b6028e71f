#include "targets/openvino/target.h"

#include <algorithm>

#include "passes/quantize/blocks.h"
#include "passes/quantize/support.h"
#include "targets/openvino/branches.h"
#include "targets/openvino/respellings.h"
#include "targets/ort/workarounds.h"
#include "targets/spell_out/spell_out.h"
#include "targets/spell_out/whole_blocks.h"
#include "targets/standard.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal::openvino {
namespace {

constexpr std::string_view kMissing[] = {
#include "targets/openvino/missing.inc"
};

class OpenVinoKernels : public KernelSupport {
 public:
  bool HasOperator(std::string_view op_type, int64_t) const override {
    return !std::ranges::binary_search(kMissing, op_type);
  }

  std::vector<Obstacle> FindObstacles(const Model& model, ShapeAnalysis& shapes) const override {
    return ListObstacles(model, [&](const Node& node) -> std::string {
      if (!node.is_standard() || IsRuntimeOperator(node))
        return "it is no standard operator, and OpenVINO has only some of the others";
      if (!HasOperator(node.op_type(), model.opset())) return "OpenVINO lacks the operator";
      if (NeedsWholeBlocks(node, shapes))
        return "OpenVINO takes blocks only of a matrix whose size they divide; quantize the float "
               "model for this target";
      if (node.Is("If") && std::ranges::any_of(node.outputs(), [&](const Value* it) {
            return shapes.Of(it).type != DataType::kUndefined && shapes.Of(it).rank() < 0;
          }))
        return "OpenVINO needs both branches to give results of the same known rank";
      return "";
    });
  }
};

// OpenVINO keeps such a weight compressed in memory, and reads [N, K] without a copy.
class WholeBlockForm : public BlockForm {
 public:
  int64_t least_opset() const override { return since::kBlockScales; }
  BlockScheme::Codes symmetric_codes() const override { return BlockScheme::Codes::kSigned; }

  absl::Status Lower(const Weight& weight, const WeightUse& use,
                     Lowering& lowering) const override {
    const QuantizedMatrix& it = weight.quantized;
    const WholeBlocks matrix{weight.name,
                             Turned(it.codes),
                             Converted(Turned(it.scales), weight.tensor.type()),
                             it.zero_points ? Turned(it.zero_points) : Tensor(),
                             weight.scheme->bits,
                             it.block_size};
    if (use.kind != WeightUse::Kind::kLookup) {
      return lowering.ReplaceProduct(
          weight, use, /*takes_bias=*/false,
          [&](Patch& patch, Ref input, Ref) { return matrix.AddProduct(patch, input); });
    }
    Patch patch;
    patch.Replace(use.node->output(),
                  matrix.AddLookup(patch, lowering.opset(), use.node->input(1)));
    return lowering.Commit(std::move(patch), *use.node);
  }
};

class OpenVinoQuantization : public QuantizeSupport {
 public:
  const BlockForm* ChooseBlockForm(const Weight& weight, const BlockFormat&,
                                   ShapeAnalysis&) const override {
    return weight.HasCrosswiseUse() || weight.Has(WeightUse::Kind::kAttention) ? nullptr : &form_;
  }
  bool DequantizesRows(const Weight&, int, const Node&) const override { return false; }

 private:
  WholeBlockForm form_;
};

struct OpenVino {
  OpenVino() {
    // It chooses its own precision for each device, whatever kernels ONNX Runtime has.
    target.runs_on_gpu = true;
    target.kernels = &kernels;
    target.quantization = &quantization;
    target.floats = &floats;
    // OpenVINO fuses repeated keys beside a scattered cache into an operator that then fails.
    target.lowering_passes = {SpellOutPass({IsRuntimeOperator, /*stacks_queries=*/true})};
    target.last_passes = {EqualizeBranchRanksPass(), RespellPass()};
  }

  OpenVinoKernels kernels;
  OpenVinoQuantization quantization;
  // The result is verified in ONNX Runtime, so it must load there too.
  ort::AcceleratorFloats floats;
  Target target = StandardTarget("openvino", "OpenVINO");
};

}  // namespace

const Target& OpenVinoTarget() {
  static const auto& openvino = *new OpenVino;
  return openvino.target;
}

}  // namespace onnxmill::internal::openvino
