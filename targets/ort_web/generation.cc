#include "targets/ort_web/generation.h"

#include "passes/fusion/attention.h"
#include "targets/spell_out/attention.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal::ort_web {
namespace {

// The running count of real tokens: the mask 0 1 1 1 gives 0 1 2 3. They are int32, for which
// WebGPU has kernels.
struct Counts {
  Counts(const CachedOperands& operands, Patch& patch)
      : mask(patch.Add({"Cast", {{"to", DataType::kInt32}}}, {operands.mask})),
        all(patch.Add({"CumSum"}, {mask, patch.Int(1)})) {
    const Ref start = patch.Add({"Neg"}, {patch.Add({"Shape", {{"start", 1}}}, {operands.tokens})});
    fresh = patch.Add({"Slice"}, {all, start, patch.Ints({INT64_MAX}), patch.Ints({1})});
  }

  Ref mask;
  Ref all;    // [B, T]
  Ref fresh;  // [B, S]
};

Ref AddRotated(Ref heads, int64_t count, const CachedAttention& attention,
               const CachedOperands& operands, const Counts& counts, Patch& patch) {
  const Ref one = patch.Scalar(DataType::kInt32, 1);
  const Ref positions = patch.Add({"Sub"}, {patch.Add({"Max"}, {counts.fresh, one}), one});
  return patch.Add({"RotaryEmbedding",
                    {{"num_heads", count},
                     {"interleaved", int{attention.is_interleaved}},
                     {"rotary_embedding_dim", 2 * attention.rotated_pairs}}},
                   {heads, operands.cos, operands.sin,
                    AddCast(patch, positions, DataType::kInt32, DataType::kInt64)});
}

// [B, 1, S, T]. A query whose count is 3 sees the real keys whose counts are at most 3, and within
// its window.
Ref AddBias(const CachedAttention& attention, const Counts& counts, Patch& patch) {
  const auto add = [&](const char* op_type, std::vector<Ref> inputs) {
    return patch.Add({op_type}, std::move(inputs));
  };
  const auto number = [&](int64_t it) {
    return patch.Scalar(DataType::kInt32, static_cast<double>(it));
  };
  const Ref distances = add("Sub", {add("Unsqueeze", {counts.fresh, patch.Ints({1, 3})}),
                                    add("Unsqueeze", {counts.all, patch.Ints({1, 2})})});
  const Ref is_real =
      add("Greater", {add("Unsqueeze", {counts.mask, patch.Ints({1, 2})}), number(0)});
  Ref is_seen = add("And", {is_real, add("Greater", {distances, number(-1)})});
  if (attention.window)
    is_seen = add("And", {is_seen, add("Less", {distances, number(*attention.window)})});
  return add("Where", {is_seen, patch.Scalar(attention.type, 0),
                       patch.Scalar(attention.type, FiniteFloor(attention.type))});
}

}  // namespace

std::vector<Ref> WebGeneration::Add(const CachedAttention& attention,
                                    const CachedOperands& operands, Patch& patch) const {
  std::vector<Ref> inputs = {operands.queries, operands.keys, operands.values};
  if (!operands.keys) {
    const int64_t of_keys = attention.key_heads * attention.head_size;
    inputs = AddSplit(patch, since::kAttention, operands.queries, 2,
                      {attention.heads * attention.head_size, of_keys, of_keys});
  }
  const Counts counts(operands, patch);
  if (operands.cos) {
    inputs[0] = AddRotated(inputs[0], attention.heads, attention, operands, counts, patch);
    inputs[1] = AddRotated(inputs[1], attention.key_heads, attention, operands, counts, patch);
  }
  inputs.insert(inputs.end(),
                {AddBias(attention, counts, patch), operands.past_keys, operands.past_values});
  Operation operation{"Attention",
                      {{"q_num_heads", attention.heads},
                       {"kv_num_heads", attention.key_heads},
                       {"scale", attention.scale}}};
  if (attention.softcap != 0) operation.attributes.emplace_back("softcap", attention.softcap);
  return patch.AddWithOutputs(std::move(operation), std::move(inputs), {true, true, true});
}

}  // namespace onnxmill::internal::ort_web
