#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "toolkit/ir/type.h"
#include "toolkit/pass/runtime.h"

namespace onnxmill::internal {

// Whether an input of this name says which positions hold tokens.
bool IsMaskName(std::string_view name);
// Whether a mask of this name has ones at the padding, as PyTorch's key_padding_mask has.
bool MarksPadding(std::string_view name);
// Whether an input or output of this name holds a decoder's keys or values from earlier steps.
bool IsCacheName(std::string_view name);

// The elements of one tensor that lie at padded positions. Must not outlive its Padding.
class PaddedPositions {
 public:
  bool Contains(int64_t element) const;

 private:
  friend class Padding;
  struct Axis {
    int64_t stride;
    int64_t size;
    const std::vector<bool>* is_padding;  // [batch, size]
  };

  int64_t batch_stride_ = 1;
  std::vector<Axis> axes_;
};

// The masks among a model's inputs that reach an attention, and how that treats padding.
struct AttentionMasks {
  std::set<std::string> names;
  // Whether an operator computes nothing for padded positions, as GroupQueryAttention does.
  bool skips_padding = false;
};
// Those of either model.
AttentionMasks FindAttentionMasks(const Model& a, const Model& b);

// Which positions of which rows the masks among a run's inputs mark as padding.
class Padding {
 public:
  Padding(const Model& model, const std::vector<NamedTensor>& inputs);

  bool empty() const { return masks_.empty(); }

  // Only the positions at which a model has no defined result: those before a row's first token,
  // where a causal attention has no key to look at; or all, if an operator skips them.
  Padding Undefined(const AttentionMasks& attention) const;

  // An axis runs over positions if the tensor starts with the batch, the axis is as long as a mask,
  // and `type` does not say that it has this size whatever the mask's.
  PaddedPositions Locate(const Dims& dims, const Type& type) const;

 private:
  struct Mask {
    int64_t batch;
    int64_t length;
    bool has_fixed_length;
    std::string name;
    std::vector<bool> is_padding;
    std::vector<bool> is_leading;  // It is padding, and so is all before it.
  };

  void AddNewTokens(Mask mask, const std::vector<NamedTensor>& inputs);

  std::vector<Mask> masks_;
};

}  // namespace onnxmill::internal
