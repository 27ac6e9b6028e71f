#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/fusion/attention.h"

namespace onnxmill::internal {

// Recognized attention on its way to one operator. A target either calls LowerToStandard, or calls
// Prepare, builds its own operator's inputs with the Add functions, and ends with Finish.
class AttentionBlock {
 public:
  AttentionBlock(const Node& softmax, Attention recognized, FusionContext& context);

  const Attention attention;
  const MaskForm mask;
  Builder builder;

  // Without `groups_heads`, keys and values are repeated for each head of the queries.
  Rewrite LowerToStandard(bool groups_heads);

  // What the operator can do for this block.
  struct Abilities {
    bool groups_heads;
    bool extends_cache;
  };
  Refusal Prepare(Abilities abilities);

  // Whether the operator is to append the keys and values to the cache. If not, it gets them all.
  bool has_cache() const { return has_cache_; }
  int64_t key_heads() const { return key_heads_; }
  const Heads& NewKeys() const;
  const Heads& NewValues() const;
  // Null without a cache.
  Value* PastKeys() const;
  Value* PastValues() const;
  // Whether the mask is the causal one that operators have, which counts from the cache's end.
  bool IsCausal() const;

  Ref AddQueries(Layout layout);
  Ref AddKeys(Layout layout);
  Ref AddValues(Layout layout);
  // The mask as something to add to the scores. Nothing if there is none, or if it IsCausal.
  Ref AddBias();
  // Adds the operator, with the attribute `scale`. It gives the result in `layout`, and with a
  // cache the joined keys and values too.
  Rewrite Finish(Operation operation, std::vector<Ref> inputs, Layout layout);

 private:
  bool RedirectShapesOf(const std::vector<Value*>& values, const std::vector<Value*>& earlier);
  bool RedirectShapesOf(const Heads& heads, const std::optional<Cache>& cache);
  Refusal RedirectShapes();

  bool has_cache_ = false;
  int64_t key_heads_ = 0;
};

}  // namespace onnxmill::internal
