#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "check/samples/input_spec.h"
#include "check/samples/sample.h"

namespace onnxmill::internal {

// One way to fill in a model's inputs.
struct Scenario {
  enum class Padded {
    kNo,
    kRight,
    kLeft,
    kAfterFirst,  // As on the left, but no query of a causal model is left without a key.
  };
  enum class Values {
    kUsual,  // Floats from a normal distribution.
    kFaint,  // The same, so small that a wrong epsilon shows.
    kTame,   // Floats between 0 and 1, and integers that are one of those.
    kOnes,
  };
  enum class Names {
    kDistinct,  // Axes of one role but different names get different sizes.
    kAlike,     // They get the same.
    kIgnored,   // Even axes of one name may differ, as careless exports need.
  };

  int64_t batch = 1;
  int64_t length = 1;
  int64_t past = 0;
  int64_t spatial = 32;
  Padded padded = Padded::kNo;
  Values values = Values::kUsual;
  Names names = Names::kDistinct;
  int unknown_rank = 2;
  bool overrides_defaults = false;
  bool has_special_tokens = false;
  uint64_t seed = 0;
};

struct InputSizes {
  std::vector<Dims> dims;  // For each spec.
  // As they came out, given the sizes that the model fixes.
  int64_t length = 0;
  int64_t past = 0;
  std::string label;  // "batch=2, sequence=7".
};

// Gives nothing if the inputs would be too large.
std::optional<InputSizes> ChooseSizes(const std::vector<InputSpec>& specs,
                                      const Scenario& scenario);

// The same on every machine.
Sample GenerateSample(const std::vector<InputSpec>& specs, const InputSizes& sizes,
                      const Scenario& scenario);

}  // namespace onnxmill::internal
