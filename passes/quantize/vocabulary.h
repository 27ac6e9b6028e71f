#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "passes/quantize/weights.h"

namespace onnxmill::internal {

// Cuts each table of a vocabulary, be it looked up, multiplied or both, into two weights, so that
// they can have different formats. Tokenizers number the frequent tokens first: the first eighth of
// the table causes most of its loss. The results stay the same:
//
//   logits = Concat(MatMul(x, frequent), MatMul(x, rare))
//   rows = Where(id < count, Gather(frequent, id), Gather(rare, id - count))
//
// No part has fewer than `least_elements`. Returns the frequent part of each table that it cut.
// `weights` are outdated then.
absl::StatusOr<std::vector<Tensor>> SplitVocabularies(Model& model,
                                                      const std::vector<Weight*>& weights,
                                                      int64_t least_elements);

}  // namespace onnxmill::internal
