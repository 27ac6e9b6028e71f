#include "passes/quantize/support.h"

#include "passes/quantize/dynamic.h"
#include "passes/quantize/lowering.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

std::string QuantizeSupport::RefuseInt8Product(const Weight&, const WeightUse& use,
                                               ShapeAnalysis&) const {
  return use.kind == WeightUse::Kind::kProduct
             ? ""
             : Describe(*use.node) + " has no int8 form in the target";
}

absl::Status QuantizeSupport::LowerInt8Product(const Weight& weight, const WeightUse& use,
                                               Lowering& lowering) const {
  return lowering.ReplaceProduct(weight, use, /*takes_bias=*/false,
                                 [&](Patch& patch, Ref input, Ref) {
                                   return AddStandardInt8Product(patch, weight, use, input);
                                 });
}

absl::Status QuantizeSupport::LowerInt8Recurrence(Node& node, const Weight&, const Weight&,
                                                  Lowering&) const {
  return InternalError(Describe(node), " has no int8 form in the target");
}

}  // namespace onnxmill::internal
