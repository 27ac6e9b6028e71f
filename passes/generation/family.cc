#include "passes/generation/family.h"

#include "passes/generation/passes.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal {
namespace {

absl::Status CheckTarget(const Target& target) {
  if (target.generation) return absl::OkStatus();
  return UsageError("--for-generation: --target ", target.name,
                    " has no attention that shares its cache between steps; leave --target out");
}

absl::Status Check(const GenerationOptions& options, const Goal& goal) {
  if (!options.is_wanted) {
    return options.context_length
               ? UsageError("--context-length does nothing without --for-generation; add it")
               : absl::OkStatus();
  }
  if (goal.opset && *goal.opset < since::kAttention)
    return UsageError("--for-generation needs opset ", since::kAttention, " or later");
  return CheckTarget(*goal.target);
}

Pass Refusing(Pass pass) {
  pass.run = [run = std::move(pass.run)](Model& model,
                                         PassContext& context) -> absl::StatusOr<int64_t> {
    absl::StatusOr<int64_t> changes = run(model, context);
    if (!absl::IsFailedPrecondition(changes.status())) return changes;
    return InContext("--for-generation can't serve this model", changes.status());
  };
  return pass;
}

}  // namespace

absl::StatusOr<PassFamily> GenerationFamily(const GenerationOptions& options, const Goal& goal) {
  MILL_RETURN_IF_ERROR(Check(options, goal));
  const auto adapt = [options, target = goal.target](
                         Model& model, PassContext& context) -> absl::StatusOr<int64_t> {
    MILL_RETURN_IF_ERROR(CheckTarget(*target));
    return AdaptAttention(options, *target->generation, model, context);
  };
  PassFamily family;
  family.passes = {
      Refusing({"adapt-attention",
                "Turn a decoder's causal attention into one that shares its cache between steps",
                adapt}),
      Refusing({"keep-last-logits", "After that, compute the logits of each row's last token alone",
                KeepLastLogits}),
      Refusing({"bind-interface",
                "After that, give the inputs and outputs the names and types that generation takes",
                BindInterface}),
  };
  if (options.is_wanted)
    family.pipeline = {{{"adapt-attention"}}, {{"keep-last-logits", "bind-interface"}}};
  return family;
}

}  // namespace onnxmill::internal
