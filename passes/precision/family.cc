#include "passes/precision/family.h"

#include <functional>

#include "passes/known_opset.h"
#include "passes/precision/passes.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::StatusOr<int64_t> WidenBoth(const PrecisionOptions& options, const Goal& goal, Model& model,
                                  PassContext& context) {
  int64_t changes = 0;
  for (const DataType half : {DataType::kFloat16, DataType::kBfloat16}) {
    MILL_ASSIGN_OR_RETURN(const int64_t more,
                          precision::Widen(half, options, goal, model, context));
    changes += more;
  }
  return changes;
}

bool PropagatesCasts(const PrecisionOptions& options) {
  return options.cast_strategy || options.cast_level || !options.cast_allow.empty();
}

absl::Status Check(const PrecisionOptions& options) {
  const int types = int{options.fp16} + int{options.bf16} + int{options.fp32};
  if (types > 1) return UsageError("--fp16, --bf16 and --fp32 exclude each other; give one");
  if (options.fp16_weights && types > 0)
    return UsageError(
        "--fp16-weights keeps the arithmetic as it is; leave out --fp16, --bf16 and --fp32");
  if (options.convert_io && types == 0)
    return UsageError("--convert-io needs a type to convert to; add --fp16, --bf16 or --fp32");
  if (!options.exclude_ops.empty() && !options.fp16 && !options.bf16 && !options.fp16_weights &&
      !PropagatesCasts(options))
    return UsageError("--exclude-ops applies to --fp16, --bf16 and --cast-strategy; add one");
  if (options.fp32 && PropagatesCasts(options))
    return UsageError("--fp32 leaves no casts to propagate; leave out it or the --cast options");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PassFamily> PrecisionFamily(const PrecisionOptions& options, const Goal& goal) {
  MILL_RETURN_IF_ERROR(Check(options));
  PassFamily family;
  const auto offer = [&](bool is_wanted, DataType float_type, Pass pass) {
    pass.float_type = float_type;
    if (is_wanted) family.pipeline.push_back({{pass.name}});
    family.passes.push_back(RefusingNewerOpsets(std::move(pass)));
  };
  offer(options.fp16, DataType::kFloat16,
        {"fp16", "Convert to float16, keeping in float32 what needs it",
         std::bind_front(precision::Narrow, DataType::kFloat16, options, goal)});
  offer(options.fp16_weights, DataType::kFloat,
        {"fp16-weights", "Store the weights in float16, and keep computing in float32",
         std::bind_front(precision::NarrowWeights, options, goal)});
  offer(options.bf16, DataType::kBfloat16,
        {"bf16", "Convert to bfloat16, keeping in float32 what needs it",
         std::bind_front(precision::Narrow, DataType::kBfloat16, options, goal)});
  offer(
      options.fp32, DataType::kFloat,
      {"fp32", "Widen float16 and bfloat16 to float32", std::bind_front(WidenBoth, options, goal)});
  offer(PropagatesCasts(options), DataType::kFloat16,
        {"propagate-casts", "Extend the half-precision regions of a mixed model, to save casts",
         std::bind_front(precision::PropagateCasts, options, goal)});
  return family;
}

}  // namespace onnxmill::internal
