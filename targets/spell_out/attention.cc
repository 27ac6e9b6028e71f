// The standard Attention, and ONNX Runtime's Attention, QAttention and MultiHeadAttention.

#include "targets/spell_out/attention.h"

#include <cmath>

#include "passes/fusion/attention.h"

namespace onnxmill::internal::spell_out {
namespace {

Ref AddRepeated(Speller& it, Ref shared, const PlainAttention& attention) {
  const Ref copies = it.Add(
      "Expand",
      {it.Unsqueeze(shared, {2}), it.patch.Ints({attention.heads / attention.key_heads, 1, 1})});
  const Ref rest = it.patch.Add({"Shape", {{"start", 2}}}, {shared});
  const Ref shape =
      it.patch.Add({"Concat", {{"axis", 0}}}, {it.patch.Ints({0, attention.heads}), rest});
  return it.Add("Reshape", {copies, shape});
}

Rewrite SpellStandardAttention(Speller& it) {
  enum { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kLengths };
  const bool is_merged = it.in(kQueries).rank() == 3;
  const auto count = [&](int input, const char* attribute) {
    return is_merged ? it.node.Int(attribute, 0) : it.SizeOf(input, 1).value_or(0);
  };
  const int64_t heads = count(kQueries, "q_num_heads");
  const int64_t key_heads = count(kKeys, "kv_num_heads");
  const std::optional<int64_t> width = it.SizeOf(kQueries, -1);
  const DataType type = it.in(kQueries).type;
  if (heads <= 0 || key_heads <= 0 || !width || it.in(kValues).type != type)
    return Decline("the sizes or the types of its heads are not known");
  for (const Attribute& attribute : it.node.attributes()) {
    if (attribute.name.find("window") != std::string::npos && attribute.ints != Dims{-1})
      return Decline("it has a window");
  }
  // From opset 24 on, a mask that is too short is padded.
  if (it.HasInputsFrom(kLengths) || (it.context.opset > since::kAttention &&
                                     it.SizeOf(kMask, -1) == 1 && it.SizeOf(kKeys, -2) != 1))
    return Decline("it has lengths for a cache outside it, or a mask of one column");
  const auto split = [&](int input, int64_t parts) {
    return is_merged ? SplitHeads(it, it.input(input), parts, it.SizeOf(input, -1))
                     : it.input(input);
  };
  PlainAttention attention{split(kQueries, heads),
                           AddToCache(it, it.input(kPastKeys), split(kKeys, key_heads)),
                           AddToCache(it, it.input(kPastValues), split(kValues, key_heads)),
                           {},
                           heads,
                           key_heads,
                           is_merged ? *width / heads : *width,
                           type};
  const bool is_boolean = it.in(kMask).type == DataType::kBool;
  if (is_boolean) {
    attention.bias = AddHidingBias(it, it.Add("Not", {it.input(kMask)}), type);
  } else if (it.input(kMask)) {
    // A row of minus infinity would give NaN.
    attention.bias = it.Add("Max", {AddCast(it.patch, it.input(kMask), it.in(kMask).type, type),
                                    it.patch.Scalar(type, FiniteFloor(type))});
  }
  if (it.node.Int("is_causal", 0) != 0)
    attention.bias =
        AddBiases(it, attention.bias, AddCausalBias(it, attention, it.input(kPastKeys)));
  Ref result = AddAttention(it, attention);
  // A query that sees no key gets zeros.
  if (is_boolean) {
    const Ref best = AddWithAxes(it.patch, it.context.opset, {"ReduceMax"}, attention.bias, {-1});
    const Ref sees = it.Add("Greater", {best, it.patch.Scalar(type, -1)});
    result = it.Add("Mul", {result, it.Cast(sees, type)});
  }
  if (is_merged) {
    const std::optional<int64_t> values = it.SizeOf(kValues, -1);
    result = MergeHeads(it, result, values ? std::optional(*values / key_heads * heads) : values);
  }
  return it.Finish({result, attention.keys, attention.values});
}

// A mask of ONNX Runtime's has 0 for a hidden key, as [B, T] or [B, S, T]; or it has the number of
// keys that each row sees.
std::optional<Ref> AddKeyBias(Speller& it, int index, const PlainAttention& attention) {
  Value* mask = it.input(index);
  if (!mask) return Ref();
  const Facts& facts = it.in(index);
  const bool has_lengths =
      facts.rank() == 1 && it.in(0).rank() == 3 && MeantAlike(facts.dim(0), it.in(0).dim(0));
  Ref is_hidden;
  if (has_lengths) {
    const Ref lengths = it.Unsqueeze(it.Cast(mask, DataType::kInt64), {1, 2, 3});
    is_hidden = it.Add("GreaterOrEqual", {it.Count(it.Length(attention.keys, 2)), lengths});
  } else if (facts.rank() == 2 || facts.rank() == 3) {
    is_hidden = it.Unsqueeze(it.Add("Less", {mask, it.patch.Scalar(DataType::kInt32, 1)}),
                             facts.rank() == 2 ? Dims{1, 2} : Dims{1});
  } else {
    return std::nullopt;
  }
  const double score =
      std::max<double>(it.node.Float("mask_filter_value", -1e4F), FiniteFloor(attention.type));
  return it.Add("Where", {is_hidden, it.patch.Scalar(attention.type, score),
                          it.patch.Scalar(attention.type, 0)});
}

// The part that ONNX Runtime's three operators share. `attention.bias` is the node's own.
Rewrite FinishOwn(Speller& it, PlainAttention attention, int mask, Ref past,
                  std::optional<int64_t> width) {
  const std::optional<Ref> of_keys = AddKeyBias(it, mask, attention);
  if (!of_keys) return Decline("the form of its mask is not known");
  attention.bias = AddBiases(it, attention.bias, *of_keys);
  if (it.node.Int("unidirectional", 0) != 0)
    attention.bias = AddBiases(it, attention.bias, AddCausalBias(it, attention, past));
  const Ref result = MergeHeads(it, AddAttention(it, attention), width);
  if (it.node.op_type() != "MultiHeadAttention") return it.Finish({result});
  return it.Finish({result, attention.keys, attention.values});
}

Rewrite SpellMultiHead(Speller& it) {
  enum { kQueries, kKeys, kValues, kBias, kMask, kScoreBias, kPastKeys, kPastValues, kRest };
  const int64_t heads = it.node.Int("num_heads", 0);
  const std::optional<int64_t> width = it.SizeOf(kQueries, -1);
  const int rank = it.in(kKeys).rank();
  if (it.in(kQueries).rank() != 3 || (rank != 3 && rank != 4) || !it.input(kValues) || !width ||
      heads <= 0 || it.HasInputsFrom(kRest))
    return Decline("its operands are packed or of unknown size, or it shares its cache");
  if (it.node.Int("unidirectional", 0) != 0 && !it.input(kPastKeys) &&
      (it.in(kKeys).rank() != 3 || !MeantAlike(it.in(kQueries).dim(1), it.in(kKeys).dim(1))))
    return Decline("it is causal, and may have other numbers of new keys than of queries");
  const auto split = [&](int input) -> Ref {
    // Keys and values that come split have their biases already.
    if (input != kQueries && rank == 4) return it.input(input);
    Ref bias = it.input(kBias);
    if (bias) {
      bias = AddSlice(it.patch, it.context.opset, bias, {input * *width},
                      {input == kValues ? INT64_MAX : (input + 1) * *width}, {0});
    }
    return SplitHeads(it, it.AddIf("Add", it.input(input), bias), heads, it.SizeOf(input, -1));
  };
  std::optional<int64_t> result_width = it.SizeOf(kValues, -1);
  if (result_width && rank == 4) *result_width *= heads;
  return FinishOwn(it,
                   {split(kQueries), AddToCache(it, it.input(kPastKeys), split(kKeys)),
                    AddToCache(it, it.input(kPastValues), split(kValues)), it.input(kScoreBias),
                    heads, heads, *width / heads, it.in(kQueries).type},
                   kMask, it.input(kPastKeys), result_width);
}

// Attention and QAttention, which also compute the projections.
Rewrite SpellPacked(Speller& it) {
  const bool is_quantized = it.node.op_type() == "QAttention";
  const int64_t heads = it.node.Int("num_heads", 0);
  const std::optional<int64_t> all = it.SizeOf(1, 1);
  const DataType type = it.in(is_quantized ? 2 : 0).type;
  const bool has_cache = is_quantized ? it.HasInputsFrom(8) : it.input(4) || it.HasInputsFrom(6);
  if (!all || heads <= 0 || has_cache || it.node.Int("do_rotary", 0) != 0)
    return Decline("it has a cache or a rotation, or the size of its weight is not known");
  const Dims* stated = it.node.Ints("qkv_hidden_sizes");
  const Dims widths = stated && stated->size() == 3 ? *stated : Dims(3, *all / 3);
  const Ref product = is_quantized
                          ? AddIntegerProduct(it, {it.input(0), it.input(3), it.input(6)},
                                              {it.input(1), it.input(4), it.input(7)}, type)
                          : it.Add("MatMul", {it.input(0), it.input(1)});
  const std::vector<Ref> parts =
      AddSplit(it.patch, it.context.opset, it.AddIf("Add", product, it.input(2)), 2, widths);
  const auto split = [&](int i) { return SplitHeads(it, parts[i], heads, widths[i]); };
  return FinishOwn(it,
                   {split(0), split(1), split(2), is_quantized ? nullptr : it.input(5), heads,
                    heads, widths[0] / heads, type},
                   is_quantized ? 5 : 3, {}, widths[2]);
}

}  // namespace

Ref AddAttention(Speller& it, const PlainAttention& attention) {
  auto [queries, keys, values, bias, heads, key_heads, size, type] = attention;
  const auto number = [&](double value) { return it.patch.Scalar(attention.type, value); };
  const bool stacks = heads != key_heads && it.options.stacks_queries;
  // [B, N, S, x] and [B, key heads, S N / key heads, x] have their elements in the same order.
  const auto regroup = [&](Ref value, int64_t count) {
    return stacks ? it.Reshape(value, {0, count, -1, 0}) : value;
  };
  if (heads != key_heads && !stacks) {
    keys = AddRepeated(it, keys, attention);
    values = AddRepeated(it, values, attention);
  }
  // The queries are scaled first, so that float16 scores stay in range.
  const float scale = it.node.Float("scale", 0);
  if (scale != 1)
    queries = it.Add("Mul", {queries, number(scale != 0 ? scale : 1 / std::sqrt(size))});
  Ref scores =
      it.Add("MatMul", {regroup(queries, key_heads), AddTranspose(it.patch, keys, {0, 1, 3, 2})});
  scores = regroup(scores, heads);
  if (const float cap = it.node.Float("softcap", 0); cap != 0)
    scores = it.Add("Mul", {it.Add("Tanh", {it.Add("Div", {scores, number(cap)})}), number(cap)});
  const Ref weights = it.patch.Add({"Softmax", {{"axis", -1}}}, {it.AddIf("Add", scores, bias)});
  return regroup(it.Add("MatMul", {regroup(weights, key_heads), values}), heads);
}

Ref SplitHeads(Speller& it, Ref merged, int64_t heads, std::optional<int64_t> width) {
  const Ref apart = it.Reshape(merged, {0, 0, heads, width ? *width / heads : -1});
  return AddTranspose(it.patch, apart, {0, 2, 1, 3});
}

Ref MergeHeads(Speller& it, Ref split, std::optional<int64_t> width) {
  return it.Reshape(AddTranspose(it.patch, split, {0, 2, 1, 3}), {0, 0, width.value_or(-1)});
}

Ref AddToCache(Speller& it, Ref past, Ref fresh) {
  return past ? it.patch.Add({"Concat", {{"axis", 2}}}, {past, fresh}) : fresh;
}

Ref AddHidingBias(Speller& it, Ref is_hidden, DataType type) {
  return it.Add("Where",
                {is_hidden, it.patch.Scalar(type, FiniteFloor(type)), it.patch.Scalar(type, 0)});
}

Ref AddBiases(Speller& it, Ref a, Ref b) { return a ? it.AddIf("Add", a, b) : b; }

Ref AddCausalBias(Speller& it, const PlainAttention& attention, Ref past) {
  Ref places = it.Count(it.Length(attention.queries, 2));
  if (past) places = it.Add("Add", {places, it.Length(past, 2)});
  const Ref keys = it.Count(it.Length(attention.keys, 2));
  return AddHidingBias(it, it.Add("Greater", {keys, it.Unsqueeze(places, {1})}), attention.type);
}

void AddAttentionSpellings(std::vector<Spelling>& all) {
  all.push_back({{"Attention"}, SpellStandardAttention});
  all.push_back({{"com.microsoft.MultiHeadAttention"}, SpellMultiHead, since::kAxesInput});
  all.push_back(
      {{"com.microsoft.Attention", "com.microsoft.QAttention"}, SpellPacked, since::kAxesInput});
  all.push_back({{"com.microsoft.GroupQueryAttention"}, SpellGroupQueryAttention});
}

}  // namespace onnxmill::internal::spell_out
