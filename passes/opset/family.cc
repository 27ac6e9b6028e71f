#include "passes/opset/family.h"

#include "passes/opset/convert.h"
#include "passes/opset/functions.h"
#include "passes/opset/ir_version.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
absl::StatusOr<PassFamily> OpsetFamily(const Goal& goal) {
  const std::optional<int64_t> opset = goal.opset;
  if (opset && (*opset < since::kBroadcasting || *opset > NewestOpset())) {
    return UsageError("--opset: ", *opset, " is not between ", since::kBroadcasting, " and ",
                      NewestOpset());
  }
  PassFamily family;
  family.passes = {
      {.name = "inline-functions",
       .summary = "Replace calls of the model's own functions by their bodies",
       .run = [](Model& model,
                 PassContext& context) { return InlineFunctions(model, context.shapes); },
       .sees_opaque_nodes = true},
      {"convert-opset", "Convert to the opset that --opset names",
       [opset](Model& model, PassContext& context) {
         return opset ? ConvertOpset(model, *opset, context) : 0;
       }},
      {"set-ir-version", "Raise the IR version as needed; with --opset, write the lowest that does",
       [opset](Model& model, PassContext&) -> absl::StatusOr<int64_t> {
         return opset ? SetLowestIrVersion(model) : RaiseIrVersion(model);
       }},
  };
  if (opset) family.pipeline = {{{"convert-opset"}}};
  return family;
}

}  // namespace onnxmill::internal
