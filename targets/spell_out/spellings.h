#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "targets/spell_out/spell_out.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"

// What the files of this folder share.
namespace onnxmill::internal::spell_out {

// One node on its way to standard operators.
struct Speller {
  const Node& node;
  MatchContext& context;
  const SpellOutOptions& options;
  Patch patch;

  Value* input(int index) const { return node.input(index); }
  const Facts& in(int index) const { return context.facts(node.input(index)); }
  // The size of an input's axis, if it is a known number.
  std::optional<int64_t> SizeOf(int index, int axis) const;
  // Whether the node has any of the inputs from `first` on, or a reader for any such output.
  bool HasInputsFrom(int first) const;
  bool IsUsed(int output) const;

  Ref Add(const char* op_type, std::vector<Ref> inputs);
  // Applies the operator if there is a second operand.
  Ref AddIf(const char* op_type, Ref first, Ref second);
  Ref Reshape(Ref value, const Dims& shape) { return Add("Reshape", {value, patch.Ints(shape)}); }
  Ref Unsqueeze(Ref value, const Dims& axes) { return Add("Unsqueeze", {value, patch.Ints(axes)}); }
  Ref Cast(Ref value, DataType to) { return patch.Add({"Cast", {{"to", to}}}, {value}); }
  // An int64 scalar.
  Ref Length(Ref value, int64_t axis);
  // 0, 1, ..., count - 1.
  Ref Count(Ref count) { return Add("Range", {patch.Int(0), count, patch.Int(1)}); }

  // Replaces the outputs in order. A null result is for one that nothing reads.
  Rewrite Finish(const std::vector<Ref>& results);
};

struct Spelling {
  std::vector<std::string_view> operators;
  Rewrite (*spell)(Speller&);
  int64_t least_opset = since::kLayerNormalization;
};

void AddAttentionSpellings(std::vector<Spelling>& all);
void AddLayerSpellings(std::vector<Spelling>& all);
void AddQuantizedSpellings(std::vector<Spelling>& all);
void AddRotarySpellings(std::vector<Spelling>& all);

// Turns pairs of elements within each head. `heads` has four axes, the last of `size` elements, and
// the tables broadcast against it but for having `pairs` elements there.
struct Rotation {
  Ref cos;
  Ref sin;
  int64_t pairs;
  int64_t size;
  bool is_interleaved;
};
Ref AddRotation(Speller& it, Ref heads, const Rotation& rotation);

// (a - a's zero point) (b - b's zero point) in `type`, times both scales.
struct IntegerOperand {
  Ref codes;
  Ref scale;
  Ref zero_point;
};
Ref AddIntegerProduct(Speller& it, const IntegerOperand& a, const IntegerOperand& b, DataType type);

}  // namespace onnxmill::internal::spell_out
