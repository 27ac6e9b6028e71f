#pragma once

#include "targets/ort/generation.h"

namespace onnxmill::internal::ort_web {

// Generation as transformers.js drives it: prompts are padded on the left, and each step gives back
// a longer cache. So the cache keeps the padding, and the mask hides it.
class WebGeneration : public GenerationSupport {
 public:
  explicit WebGeneration(const FusionSupport& fusion) : fusion_(fusion) {}

  const FusionSupport& fusion() const override { return fusion_; }
  bool TakesAnyPadding() const override { return true; }
  std::string Refuse(const CachedAttention&) const override { return ""; }
  bool Rotates(const CachedAttention&, int64_t) const override { return true; }
  std::vector<Ref> Add(const CachedAttention& attention, const CachedOperands& operands,
                       Patch& patch) const override;

 private:
  const FusionSupport& fusion_;
};

}  // namespace onnxmill::internal::ort_web
