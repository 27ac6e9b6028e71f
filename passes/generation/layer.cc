#include "passes/generation/layer.h"

#include <algorithm>
#include <cmath>

#include "toolkit/rewrite/match.h"

namespace onnxmill::internal {
namespace {

// Of an operand that is [B, L, N h] with `count` heads, or [B, N, L, h].
std::optional<Heads> HeadsOf(Value* operand, int64_t count, MatchContext& context) {
  const Facts& facts = context.facts(operand);
  if (facts.rank() == 4) {
    count = facts.dim(1).constant().value_or(0);
    return count > 0 ? FindHeads(operand, {{facts.dim(0), count}, count}, context) : std::nullopt;
  }
  const auto width = facts.rank() == 3 ? facts.dim(2).constant() : std::nullopt;
  if (!width || count <= 0) return std::nullopt;
  return Heads{operand, Layout::kMerged, facts.dim(0), count, facts.dim(1), *width / count};
}

// Finds the new keys (1) or values (2), and their cache.
Refusal MatchCache(const Node& node, int index, MatchContext& context, Heads& fresh, Value*& past,
                   Value*& present) {
  auto heads = HeadsOf(node.input(index), node.Int("kv_num_heads", 0), context);
  past = node.input(index + 3);
  present = node.output(index);
  const Node* concat = heads && !past ? Producer(heads->source, "Concat") : nullptr;
  if (concat && concat->input_count() == 2 && (concat->Int("axis", 0) + 4) % 4 == 2 &&
      context.facts(heads->source).shape == heads->ShapeIn(Layout::kSplit) &&
      (heads->layout == Layout::kSplit ||
       (heads->layout == Layout::kMerged && heads->count == 1))) {
    past = concat->input(0);
    present = concat->output();
    heads = HeadsOf(concat->input(1), 0, context);
  }
  if (!heads) return Declined{"its heads have no fixed number and size"};
  if (!past || !past->is_input() || !present || !present->is_graph_output())
    return Declined{"its cache does not go from an input of the model straight to an output"};
  if (context.facts(past).dim(1) != heads->count) return Declined{"its cache holds repeated heads"};
  fresh = *std::move(heads);
  return std::nullopt;
}

// The node that rotates these very heads, by a row of its tables for each token.
const Node* RotaryOf(const Heads& heads, MatchContext& context) {
  const Node* node = Producer(heads.source, "RotaryEmbedding");
  if (!node || node->input(3)) return nullptr;
  const bool is_split = context.facts(heads.source).rank() == 4;
  const Layout layout = is_split ? Layout::kSplit : Layout::kMerged;
  const bool fits = context.facts(heads.source).shape == heads.ShapeIn(layout) &&
                    (heads.layout == layout ||
                     (is_split && heads.layout == Layout::kMerged && heads.count == 1)) &&
                    (is_split || node->Int("num_heads", 0) == heads.count);
  return fits ? node : nullptr;
}

std::optional<Rotation> FindRotation(const Layer& layer, MatchContext& context) {
  const Node* of_queries = RotaryOf(layer.queries, context);
  const Node* of_keys = RotaryOf(layer.keys, context);
  if (!of_queries || !of_keys || of_queries->input(1) != of_keys->input(1) ||
      of_queries->input(2) != of_keys->input(2) ||
      of_queries->Int("interleaved", 0) != of_keys->Int("interleaved", 0))
    return std::nullopt;
  auto queries = HeadsOf(of_queries->input(0), layer.queries.count, context);
  auto keys = HeadsOf(of_keys->input(0), layer.keys.count, context);
  if (!queries || !keys) return std::nullopt;
  return Rotation{*std::move(queries), *std::move(keys), of_keys->input(1), of_keys->input(2),
                  of_keys->Int("interleaved", 0) != 0};
}

// The tensor that a Split cuts into just these three, or null.
Value* FindPacked(const std::vector<const Heads*>& parts, MatchContext& context) {
  const Node* split = Producer(parts[0]->source, "Split");
  if (!split || split->output_count() != 3 || (split->Int("axis", 0) + 3) % 3 != 2) return nullptr;
  for (int i = 0; i < 3; ++i) {
    if (parts[i]->source != split->output(i) || parts[i]->layout != Layout::kMerged ||
        context.facts(split->output(i)).shape != parts[i]->ShapeIn(Layout::kMerged))
      return nullptr;
  }
  return split->input(0);
}

}  // namespace

Refusal MatchLayer(const Node& node, MatchContext& context, Layer& layer) {
  if (node.input(6) || node.output(3) || node.FindAttribute("left_window_size") ||
      node.FindAttribute("right_window_size"))
    return Declined{"it takes lengths or a window of its own, or gives its scores"};
  if (node.Int("is_causal", 0) != 0 && !node.input(4))
    return Declined{"its causal mask does not count the cached tokens"};
  auto queries = HeadsOf(node.input(0), node.Int("q_num_heads", 0), context);
  if (!queries) return Declined{"its heads have no fixed number and size"};
  layer.queries = *std::move(queries);
  if (auto refusal = MatchCache(node, 1, context, layer.keys, layer.past_keys, layer.present_keys))
    return refusal;
  if (auto refusal =
          MatchCache(node, 2, context, layer.values, layer.past_values, layer.present_values))
    return refusal;
  if (layer.values.size != layer.keys.size || layer.values.count != layer.keys.count)
    return Declined{"its values have other heads than its keys"};
  const Facts& facts = context.facts(node.input(0));
  const int64_t size = layer.queries.size;
  layer.rotation = FindRotation(layer, context);
  layer.attention = {
      .heads = facts.rank() == 4 ? *facts.dim(1).constant() : layer.queries.count,
      .key_heads = layer.keys.count,
      .head_size = size,
      .scale = node.Float("scale", 1 / std::sqrt(static_cast<float>(size))),
      .softcap = node.Float("softcap", 0),
      .is_interleaved = layer.rotation && layer.rotation->is_interleaved,
      .type = facts.type,
  };
  return std::nullopt;
}

Rewrite LowerLayer(const Node& node, const Layer& layer, CachedOperands operands,
                   const GenerationSupport& support, Builder builder) {
  const CachedAttention& attention = layer.attention;
  const Heads& queries = operands.cos ? layer.rotation->queries : layer.queries;
  const Heads& keys = operands.cos ? layer.rotation->keys : layer.keys;
  builder.ReadSizesFrom({}, {queries.source});
  operands.queries = FindPacked({&queries, &keys, &layer.values}, builder.context);
  if (!operands.queries) {
    operands.queries = AddHeads(queries, Layout::kMerged, attention.heads, builder);
    operands.keys = AddHeads(keys, Layout::kMerged, attention.key_heads, builder);
    operands.values = AddHeads(layer.values, Layout::kMerged, attention.key_heads, builder);
  }
  operands.past_keys = layer.past_keys;
  operands.past_values = layer.past_values;
  const std::vector<Ref> results = support.Add(attention, operands, builder.patch);
  if (builder.context.facts(node.input(0)).rank() == 3) {
    builder.patch.Replace(node.output(), results[0]);
  } else {
    ReplaceHeads(node.output(), {queries.batch, attention.heads, queries.length, queries.size},
                 attention.heads, results[0], Layout::kMerged, builder);
  }
  builder.patch.Replace(layer.present_keys, results[1]);
  builder.patch.Replace(layer.present_values, results[2]);
  return std::move(builder).Finish();
}

}  // namespace onnxmill::internal
