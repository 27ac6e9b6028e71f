#pragma once

#include <cstdint>

#include "passes/generation/options.h"
#include "passes/generation/support.h"
#include "toolkit/pass/pass.h"

// The bodies of the passes. Each source file opens with its contract.
namespace onnxmill::internal {

absl::StatusOr<int64_t> AdaptAttention(const GenerationOptions& options,
                                       const GenerationSupport& support, Model& model,
                                       PassContext& context);
absl::StatusOr<int64_t> KeepLastLogits(Model& model, PassContext& context);
absl::StatusOr<int64_t> BindInterface(Model& model, PassContext& context);

// The part of BindInterface that gives each cache the type of its attention.
int64_t RemoveCacheCasts(Model& model);

}  // namespace onnxmill::internal
