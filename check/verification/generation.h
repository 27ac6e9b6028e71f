#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "check/pieces/piecewise_session.h"
#include "check/samples/sample.h"
#include "passes/generation/decoder.h"

// Runs a decoder that was built for generation as a generation loop would, and its original on the
// tokens that come of that.
namespace onnxmill::internal {

using Tokens = std::vector<int64_t>;

// One batch to generate from.
struct Prompts {
  std::string label;
  std::vector<Tokens> rows;
  // Whether one step adds several tokens, as the next turn of a chat does. For a single row.
  bool has_turn = false;
};

// Alone, in a padded batch, and past the widest sliding window of up to 512 tokens.
std::vector<Prompts> MakePrompts(const Decoder& built, uint64_t seed);
// The rows of a sample's token ids, without their padding.
absl::StatusOr<Prompts> PromptsOf(const Sample& sample, const Decoder& original,
                                  const Decoder& built);

// What became of one row.
struct Generated {
  struct Step {
    int64_t position;  // Of the token that the logits follow.
    Tensor logits;     // [1, vocabulary]
  };

  Tokens tokens;
  std::vector<Step> steps;
};

// A few greedy steps, with a cache that has room to spare and keeps its size. A model that takes
// any padding gets it on the left, and a cache that grows.
absl::StatusOr<std::vector<Generated>> Generate(const Decoder& built, const Prompts& prompts,
                                                PiecewiseSession& session);

// The original's logits for all the tokens of a row at once, without a cache: [length, vocabulary].
absl::StatusOr<Tensor> Score(const Decoder& original, const Tokens& tokens,
                             PiecewiseSession& session);

}  // namespace onnxmill::internal
