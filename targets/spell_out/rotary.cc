// Rotary embeddings: each pair (a, b) of a head becomes (a cos - b sin, b cos + a sin).

#include "targets/spell_out/spellings.h"

namespace onnxmill::internal::spell_out {
namespace {

// `cos` and `sin` are [B or 1, S, at least the pairs].
Rewrite Rotate(Speller& it, Ref cos, Ref sin, std::optional<int64_t> table_width) {
  const bool is_merged = it.in(0).rank() == 3;
  const int64_t rotated = it.node.Int("rotary_embedding_dim", 0);
  const int64_t heads = it.node.Int("num_heads", 0);
  const std::optional<int64_t> last = it.SizeOf(0, -1);
  if ((!is_merged && it.in(0).rank() != 4) || !last || (rotated == 0 && !table_width))
    return Decline("the sizes of its heads are not known");
  const int64_t pairs = rotated > 0 ? rotated / 2 : *table_width;
  const int64_t size = !is_merged ? *last : heads > 0 ? *last / heads : 2 * pairs;
  const auto place = [&](Ref table) {
    if (table_width != pairs)
      table = AddSlice(it.patch, it.context.opset, table, {0}, {pairs}, {2});
    return it.Unsqueeze(table, {is_merged ? 2 : 1});
  };
  const Rotation rotation{place(cos), place(sin), pairs, size, it.node.Int("interleaved", 0) != 0};
  if (!is_merged) return it.Finish({AddRotation(it, it.input(0), rotation)});
  const Ref split = it.Reshape(it.input(0), {0, 0, *last / size, size});
  return it.Finish({it.Reshape(AddRotation(it, split, rotation), {0, 0, *last})});
}

Rewrite SpellStandardRotary(Speller& it) {
  const auto rows = [&](Ref table) { return it.AddIf("Gather", table, it.input(3)); };
  return Rotate(it, rows(it.input(1)), rows(it.input(2)), it.SizeOf(1, -1));
}

Rewrite SpellOwn(Speller& it) {
  if (it.node.Int("is_packed_batching", 0) != 0 || it.node.Float("scale", 1) != 1)
    return Decline("it packs its batch, or has a scale");
  Ref positions = it.input(1);
  if (it.in(1).rank() < 0) return Decline("the rank of its positions is not known");
  // One number stands for the position of the first token.
  if (it.in(1).rank() < 2) {
    const Ref steps = it.Count(it.Length(it.input(0), -2));
    positions = it.Unsqueeze(it.Add("Add", {steps, positions}), {0});
  }
  return Rotate(it, it.Add("Gather", {it.input(2), positions}),
                it.Add("Gather", {it.input(3), positions}), it.SizeOf(2, -1));
}

}  // namespace

Ref AddRotation(Speller& it, Ref heads, const Rotation& rotation) {
  const auto& [cos, sin, pairs, size, is_interleaved] = rotation;
  const auto slice = [&](int64_t start, int64_t end, int64_t step) {
    return AddSlice(it.patch, it.context.opset, heads, {start}, {end}, {3}, {step});
  };
  const Ref a = is_interleaved ? slice(0, 2 * pairs, 2) : slice(0, pairs, 1);
  const Ref b = is_interleaved ? slice(1, 2 * pairs, 2) : slice(pairs, 2 * pairs, 1);
  std::vector<Ref> parts = {it.Add("Sub", {it.Add("Mul", {a, cos}), it.Add("Mul", {b, sin})}),
                            it.Add("Add", {it.Add("Mul", {b, cos}), it.Add("Mul", {a, sin})})};
  const Operation join{"Concat", {{"axis", -1}}};
  if (is_interleaved) {
    const Ref paired =
        it.patch.Add(join, {it.Unsqueeze(parts[0], {4}), it.Unsqueeze(parts[1], {4})});
    parts = {it.Reshape(paired, {0, 0, 0, 2 * pairs})};
  }
  if (size > 2 * pairs) parts.push_back(slice(2 * pairs, size, 1));
  return parts.size() == 1 ? parts[0] : it.patch.Add(join, parts);
}

void AddRotarySpellings(std::vector<Spelling>& all) {
  all.push_back({{"RotaryEmbedding"}, SpellStandardRotary});
  all.push_back({{"com.microsoft.RotaryEmbedding"}, SpellOwn, since::kAxesInput});
}

}  // namespace onnxmill::internal::spell_out
