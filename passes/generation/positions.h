#pragma once

#include <cstdint>
#include <optional>

#include "passes/generation/probe.h"
#include "toolkit/ir/builder.h"

// Where each token stands in its row. A model for generation counts that from the mask: its cache
// has room for more tokens than it holds, and in a padded batch each row has a length of its own.
namespace onnxmill::internal {

// The longest context, up to `limit`, for which the model has positions. A table of learned ones
// ends somewhere.
absl::StatusOr<int64_t> FindLongestContext(const Decoder& decoder,
                                           const PositionalValues& positional, int64_t limit,
                                           Runtime& runtime);

// A value that holds, for each new token, the row of its position.
struct PositionTable {
  Tensor rows;  // [context length, ...]
  // Whether the value has these once, and not for each row of the batch.
  bool is_shared = false;
};
// Nothing if the value is no such thing, as with rotary angles that change with the length.
absl::StatusOr<std::optional<PositionTable>> Tabulate(Value* value, const Decoder& decoder,
                                                      const PositionalValues& positional,
                                                      int64_t context_length, Runtime& runtime);

// int64 [B, 1]: the real tokens in each row.
Value* AddTokenCounts(const Decoder& decoder, GraphBuilder& builder);
// int64 [B, 1]: the place of each row's last real token among the new ones.
Value* AddLastPlaces(const Decoder& decoder, GraphBuilder& builder);
// int64 [1]: the size of an input along its second axis.
Value* AddLength(Value* input, GraphBuilder& builder);

// Makes all that follows the positions, or the length of a cache, follow the mask instead, and
// removes the inputs for positions. The attention nodes must be in their new form.
absl::Status CountPositionsFromMask(Decoder& decoder, int64_t context_length, Runtime& runtime);

}  // namespace onnxmill::internal
