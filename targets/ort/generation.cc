#include "targets/ort/generation.h"

#include "absl/strings/str_cat.h"
#include "targets/ort/operation.h"

namespace onnxmill::internal::ort {

std::string OwnGeneration::Refuse(const CachedAttention& attention) const {
  if (attention.head_size % 8 == 0) return "";
  return absl::StrCat("its heads have ", attention.head_size,
                      " elements, and GroupQueryAttention takes multiples of 8");
}

bool OwnGeneration::Rotates(const CachedAttention& attention, int64_t pairs) const {
  return attention.head_size % 16 == 0 && pairs % 8 == 0;
}

std::vector<Ref> OwnGeneration::Add(const CachedAttention& attention,
                                    const CachedOperands& operands, Patch& patch) const {
  std::vector<Attribute> attributes = {{"num_heads", attention.heads},
                                       {"kv_num_heads", attention.key_heads},
                                       {"scale", attention.scale}};
  if (attention.softcap != 0) attributes.emplace_back("softcap", attention.softcap);
  if (attention.window) attributes.emplace_back("local_window_size", *attention.window);
  if (operands.cos) attributes.emplace_back("do_rotary", 1);
  if (operands.cos && attention.is_interleaved) attributes.emplace_back("rotary_interleaved", 1);
  return patch.AddWithOutputs(
      OwnOperation("GroupQueryAttention", std::move(attributes)),
      {operands.queries, operands.keys, operands.values, operands.past_keys, operands.past_values,
       operands.last_positions, operands.total_length, operands.cos, operands.sin},
      {true, true, true});
}

}  // namespace onnxmill::internal::ort
