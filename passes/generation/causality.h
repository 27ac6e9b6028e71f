#pragma once

#include <cstdint>
#include <optional>

#include "passes/generation/probe.h"

namespace onnxmill::internal {

// Shows that a standard Attention node lets each real token see itself and those before it, back to
// a fixed distance if at all, and adds nothing to their scores. Returns how many a token sees at
// most, or nothing if that is the whole context. Any other mask is a ModelError.
//
// The mask must depend on no token. It is computed for prompts, single steps and padded batches, at
// lengths up to `context_length` and on both sides of every number in its formula.
absl::StatusOr<std::optional<int64_t>> FindCausalWindow(const Node& attention,
                                                        const Decoder& decoder,
                                                        const PositionalValues& positional,
                                                        int64_t context_length, Runtime& runtime);

}  // namespace onnxmill::internal
