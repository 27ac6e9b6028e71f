#include "passes/opset/family.h"

#include "passes/opset/convert.h"
#include "passes/opset/functions.h"
#include "passes/opset/ir_version.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

// Before it, broadcasting and many operators meant something else.
constexpr int64_t kOldestTarget = 7;

}  // namespace

absl::StatusOr<PassFamily> OpsetFamily(const Goal& goal) {
  const std::optional<int64_t> opset = goal.opset;
  if (opset && (*opset < kOldestTarget || *opset > NewestOpset())) {
    return UsageError("--opset: ", *opset, " is not between ", kOldestTarget, " and ",
                      NewestOpset());
  }
  PassFamily family;
  family.passes = {
      {"inline-functions", "Replace calls of the model's own functions by their bodies",
       [](Model& model, PassContext& context) { return InlineFunctions(model, context.shapes); }},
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
