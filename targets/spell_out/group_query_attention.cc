// GroupQueryAttention. Each row of its cache is filled from the front and may have room to spare,
// so the new keys are scattered to their places, which differ from row to row:
//
//   cache before   last position   new   cache after
//   a b c _ _      3               x     a b c x _
//   d e _ _ _      2               y     d e y _ _

#include <algorithm>
#include <string_view>

#include "targets/spell_out/attention.h"

namespace onnxmill::internal::spell_out {
namespace {

enum Input {
  kQueries,
  kKeys,
  kValues,
  kPastKeys,
  kPastValues,
  kLastPositions,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kBias,
  kRest,
};

bool IsPlain(const Speller& it) {
  constexpr std::string_view kSpelled[] = {"do_rotary", "kv_num_heads",       "local_window_size",
                                           "num_heads", "rotary_interleaved", "scale",
                                           "softcap"};
  const auto is_spelled = [&](const Attribute& attribute) {
    if (attribute.name == "causal") return attribute.ints == Dims{1};
    return std::ranges::count(kSpelled, attribute.name) > 0 || attribute.ints == Dims{0} ||
           attribute.ints == Dims{-1} || attribute.strings == std::vector<std::string>{"NONE"};
  };
  return !it.input(kPositions) && !it.HasInputsFrom(kRest) &&
         std::ranges::all_of(it.node.attributes(), is_spelled);
}

// int64 [B, S]. A first prompt starts at 0 in every row, and has its padding behind it.
Ref AddPlaces(Speller& it, Ref total) {
  const Ref length = it.Length(it.input(kQueries), 1);
  const Ref last = it.Reshape(it.Cast(it.input(kLastPositions), DataType::kInt64), {-1, 1});
  const Ref cached = it.Add("Sub", {it.Add("Add", {last, it.patch.Int(1)}), length});
  const Ref is_later = it.Cast(it.Add("Greater", {total, length}), DataType::kInt64);
  return it.Add("Add", {it.Add("Mul", {cached, is_later}), it.Count(length)});
}

// The cache is first made as long as the total, if it is shorter.
Ref AddScattered(Speller& it, Ref past, Ref fresh, Ref places, Ref total) {
  if (!past) return fresh;
  const Ref missing = it.Add("Max", {it.Add("Sub", {total, it.Length(past, 2)}), it.patch.Int(0)});
  const Ref pads = it.Add("Mul", {missing, it.patch.Ints({0, 0, 0, 0, 0, 0, 1, 0})});
  const Ref indices = it.Add("Expand", {it.Unsqueeze(places, {1, 3}), it.Add("Shape", {fresh})});
  return it.patch.Add({"ScatterElements", {{"axis", 2}}},
                      {it.Add("Pad", {past, pads}), indices, fresh});
}

Ref AddBias(Speller& it, Ref places, Ref total, DataType type) {
  // [B, 1, S, T]: how far each key lies behind each query.
  const Ref distances = it.Add("Sub", {it.Unsqueeze(places, {1, 3}), it.Count(total)});
  Ref is_hidden = it.Add("Less", {distances, it.patch.Int(0)});
  if (const int64_t window = it.node.Int("local_window_size", -1); window >= 0)
    is_hidden =
        it.Add("Or", {is_hidden, it.Add("GreaterOrEqual", {distances, it.patch.Int(window)})});
  return it.AddIf("Add", AddHidingBias(it, is_hidden, type), it.input(kBias));
}

}  // namespace

Rewrite SpellGroupQueryAttention(Speller& it) {
  const int64_t heads = it.node.Int("num_heads", 0);
  const int64_t key_heads = it.node.Int("kv_num_heads", 0);
  const bool rotates = it.node.Int("do_rotary", 0) != 0;
  const std::optional<int64_t> width = it.SizeOf(kQueries, -1);
  const std::optional<int64_t> pairs = it.SizeOf(kCos, -1);
  if (!IsPlain(it)) return Decline("it has positions, sinks, norms or a quantized cache");
  if (heads <= 0 || key_heads <= 0 || !width || (rotates && !pairs))
    return Decline("the sizes of its heads are not known");
  const int64_t size = *width / (it.input(kKeys) ? heads : heads + 2 * key_heads);
  const Dims counts = {heads, key_heads, key_heads};
  std::vector<Ref> parts = {it.input(kQueries), it.input(kKeys), it.input(kValues)};
  if (!it.input(kKeys)) {
    parts = AddSplit(it.patch, it.context.opset, it.input(kQueries), 2,
                     {heads * size, key_heads * size, key_heads * size});
  }
  for (int i = 0; i < 3; ++i) parts[i] = SplitHeads(it, parts[i], counts[i], counts[i] * size);

  const Ref total = it.Reshape(it.Cast(it.input(kTotalLength), DataType::kInt64), {});
  const Ref places = AddPlaces(it, total);
  if (rotates) {
    const auto rows = [&](int table) {
      return it.Unsqueeze(it.Add("Gather", {it.input(table), places}), {1});
    };
    const Rotation rotation{rows(kCos), rows(kSin), *pairs, size,
                            it.node.Int("rotary_interleaved", 0) != 0};
    for (const int i : {kQueries, kKeys}) parts[i] = AddRotation(it, parts[i], rotation);
  }
  const Ref keys = AddScattered(it, it.input(kPastKeys), parts[kKeys], places, total);
  const Ref values = AddScattered(it, it.input(kPastValues), parts[kValues], places, total);
  const auto filled = [&](Ref cache) {
    return it.Add("Slice",
                  {cache, it.patch.Ints({0}), it.Unsqueeze(total, {0}), it.patch.Ints({2})});
  };
  const DataType type = it.in(kQueries).type;
  const Ref result =
      AddAttention(it, {parts[kQueries], filled(keys), filled(values),
                        AddBias(it, places, total, type), heads, key_heads, size, type});
  return it.Finish({MergeHeads(it, result, heads * size), keys, values});
}

}  // namespace onnxmill::internal::spell_out
