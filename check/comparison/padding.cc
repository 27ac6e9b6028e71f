#include "check/comparison/padding.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

bool HasFixedSize(const Type& type, size_t axis) {
  return type.shape && axis < type.shape->size() && (*type.shape)[axis].size.value_or(0) > 0;
}

bool HasFixedLength(const Model& model, const std::string& name) {
  const auto& inputs = model.graph().inputs();
  const auto input = std::ranges::find(inputs, name, &Value::name);
  return input != inputs.end() && (*input)->declaration() &&
         HasFixedSize((*input)->declaration()->type, 1);
}

// What a function or a subgraph does with its operands is not followed.
bool MayAttend(const Node& node) {
  return node.Is("Softmax") || HasTrait(node, trait::kAttention) || !node.subgraphs().empty() ||
         OperatorOf(node).category == Category::kUndescribed;
}

bool ReachesAttention(const Value& input) {
  absl::flat_hash_set<const Node*> seen;
  for (std::vector<const Value*> pending = {&input}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      if (use.node->is_exit() || !seen.insert(use.node).second) continue;
      if (use.node->graph().owner() || MayAttend(*use.node)) return true;
      for (const Value* output : use.node->outputs()) pending.push_back(output);
    }
  }
  return false;
}

bool SkipsPadding(const Node* node) {
  return node->Is("GroupQueryAttention", kMicrosoftDomain) ||
         node->Is("RestorePadding", kMicrosoftDomain);
}

}  // namespace

AttentionMasks FindAttentionMasks(const Model& a, const Model& b) {
  AttentionMasks masks;
  for (const Model* model : {&a, &b}) {
    for (const Value* input : model->graph().inputs()) {
      if (IsMaskName(input->name()) && ReachesAttention(*input)) masks.names.insert(input->name());
    }
    masks.skips_padding |= std::ranges::any_of(AllNodes(model->graph()), SkipsPadding);
  }
  return masks;
}

bool IsMaskName(std::string_view name) { return absl::StrContainsIgnoreCase(name, "mask"); }

bool MarksPadding(std::string_view name) {
  return absl::StrContainsIgnoreCase(name, "key_padding_mask");
}

bool IsCacheName(std::string_view name) {
  return absl::StrContainsIgnoreCase(name, "past") || absl::StrContainsIgnoreCase(name, "cache") ||
         absl::StrContainsIgnoreCase(name, "present");
}

bool PaddedPositions::Contains(int64_t element) const {
  return std::ranges::any_of(axes_, [&](const Axis& axis) {
    const int64_t position = element / axis.stride % axis.size;
    return (*axis.is_padding)[element / batch_stride_ * axis.size + position];
  });
}

Padding::Padding(const Model& model, const std::vector<NamedTensor>& inputs) {
  for (const auto& [name, tensor] : inputs) {
    if (!IsMaskName(name) || tensor.rank() != 2) continue;
    const std::vector<double> values = ToDoubles(tensor).value_or(std::vector<double>());
    const int64_t zeros = std::ranges::count(values, 0.0);
    const int64_t ones = std::ranges::count(values, 1.0);
    if (zeros == 0 || ones == 0 || zeros + ones != std::ssize(values)) continue;
    const double padding = MarksPadding(name) ? 1 : 0;
    Mask mask{tensor.dims()[0], tensor.dims()[1], HasFixedLength(model, name), name};
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const bool is_padding = values[i] == padding;
      mask.is_padding.push_back(is_padding);
      mask.is_leading.push_back(is_padding && (i % mask.length == 0 || mask.is_leading.back()));
    }
    masks_.push_back(mask);
    AddNewTokens(std::move(mask), inputs);
  }
}

// A decoder's mask spans its cache and then its new tokens, and most outputs only the latter.
void Padding::AddNewTokens(Mask mask, const std::vector<NamedTensor>& inputs) {
  for (const auto& [name, tokens] : inputs) {
    if (IsMaskName(name) || IsCacheName(name) || tokens.rank() < 2) continue;
    const int64_t count = tokens.dims()[1];
    const auto is_the_rest = [&](const NamedTensor& other) {
      const Dims& dims = other.tensor.dims();
      return IsCacheName(other.name) && dims.size() > 2 && dims.end()[-2] == mask.length - count;
    };
    if (count >= mask.length || std::ranges::none_of(inputs, is_the_rest)) continue;
    Mask tail{mask.batch, count, mask.has_fixed_length, mask.name};
    for (int64_t i = 0; i < std::ssize(mask.is_padding); ++i) {
      if (i % mask.length < mask.length - count) continue;
      tail.is_padding.push_back(mask.is_padding[i]);
      tail.is_leading.push_back(mask.is_leading[i]);
    }
    masks_.push_back(std::move(tail));
    return;
  }
}

Padding Padding::Undefined(const AttentionMasks& attention) const {
  Padding undefined = *this;
  std::erase_if(undefined.masks_,
                [&](const Mask& it) { return !attention.names.contains(it.name); });
  if (attention.skips_padding) return undefined;
  for (Mask& mask : undefined.masks_) mask.is_padding = mask.is_leading;
  return undefined;
}

PaddedPositions Padding::Locate(const Dims& dims, const Type& type) const {
  PaddedPositions positions;
  if (dims.size() < 2) return positions;
  positions.batch_stride_ = ElementCount(std::span(dims).subspan(1));
  for (const Mask& mask : masks_) {
    if (dims[0] != mask.batch) continue;
    for (size_t axis = 1; axis < dims.size(); ++axis) {
      if (dims[axis] != mask.length || (!mask.has_fixed_length && HasFixedSize(type, axis)))
        continue;
      const int64_t stride = ElementCount(std::span(dims).subspan(axis + 1));
      positions.axes_.push_back({stride, mask.length, &mask.is_padding});
      // A later axis of that size holds features, or keys, which a real query must give no weight.
      break;
    }
  }
  return positions;
}

}  // namespace onnxmill::internal
