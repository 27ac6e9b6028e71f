#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "passes/generation/decoder.h"
#include "toolkit/pass/runtime.h"
#include "toolkit/shape/analysis.h"

// Masks and rotary angles follow from sizes and positions alone, whatever the tokens. Exporters
// spell them in many ways, so we run that small part of a model to see what it computes.
namespace onnxmill::internal {

// The sizes of one call of a decoder.
struct DecoderCall {
  int64_t batch = 1;  // Unless the model fixes it.
  int64_t past = 0;
  int64_t length = 1;
  // Of the last row, on the right.
  int64_t padding = 0;
  // Where `Decoder::positions` start, if not after the past.
  std::optional<int64_t> first_position;

  int64_t total() const { return past + length; }
};

// Makes `shapes` infer the sizes of this call.
void AssumeSizes(const Decoder& decoder, const DecoderCall& call, ShapeAnalysis& shapes);

// The values of the main graph that depend on sizes, positions or the mask, and on no token.
class PositionalValues {
 public:
  explicit PositionalValues(const Decoder& decoder);

  bool Contains(const Value& value) const { return kinds_[value.id()] == Kind::kPositional; }
  bool DependsOnTokens(const Value& value) const { return kinds_[value.id()] == Kind::kTokens; }
  // Those that the rest of the model reads.
  const std::vector<Value*>& border() const { return border_; }

 private:
  // A result is of the latest kind among its operands.
  enum class Kind : uint8_t { kConstant, kPositional, kTokens };

  std::vector<Kind> kinds_;  // By Value::id.
  std::vector<Value*> border_;
};

// Computes some values that depend on no token. The model must not change while it is open.
class PositionProbe {
 public:
  static absl::StatusOr<PositionProbe> Open(const Decoder& decoder,
                                            const PositionalValues& positional,
                                            const std::vector<Value*>& values, Runtime& runtime);

  absl::StatusOr<std::vector<Tensor>> Run(DecoderCall call) const;
  // The magnitudes of the single numbers in the computation. A size has to be compared with one of
  // them to make a difference.
  const std::vector<int64_t>& numbers() const { return numbers_; }

 private:
  explicit PositionProbe(const Decoder& decoder) : decoder_(&decoder) {}

  const Decoder* decoder_;
  // The decoder's inputs that it reads, and the sizes of values that depend on tokens.
  std::vector<const Value*> leaves_;
  std::vector<int64_t> numbers_;
  std::unique_ptr<Session> session_;
};

// The elements of a result of any size.
absl::StatusOr<std::vector<double>> ElementsOf(const Tensor& tensor);

}  // namespace onnxmill::internal
