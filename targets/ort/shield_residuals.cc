// As it loads a model, ONNX Runtime joins an Add of two tensors of three axes and the layer norm
// after it into SkipLayerNormalization. On the CPU, in 1.32, that is the slower form by far. It
// leaves a Sum alone, which computes the same.

#include <algorithm>

#include "targets/ort/shields.h"
#include "toolkit/ir/walk.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::ort {
namespace {

absl::StatusOr<int64_t> ShieldResiduals(Model& model, PassContext& context) {
  const auto is_sequence = [&](const Value* term) {
    const Facts& facts = context.shapes.Of(term);
    return facts.type == DataType::kFloat && facts.rank() == 3;
  };
  int64_t changes = 0;
  for (const Node* norm : AllNodes(model.graph())) {
    Node* sum = norm->Is("LayerNormalization") ? ExclusiveProducer(norm->input(0), "Add") : nullptr;
    if (!sum || !std::ranges::all_of(sum->inputs(), is_sequence)) continue;
    sum->operation().type = "Sum";
    ++changes;
  }
  return changes;
}

}  // namespace

Pass ShieldResidualsPass() {
  return {"shield-residuals",
          "Hide a residual sum from ONNX Runtime, which would fuse it into a slower norm",
          ShieldResiduals, /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal::ort
