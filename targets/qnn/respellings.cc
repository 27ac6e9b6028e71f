#include "targets/qnn/respellings.h"

#include "absl/container/flat_hash_set.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal::qnn {
namespace {

// With indices of many axes, as exports have for their masks, QNN refuses a GatherND. In a
// Gather it picks the wrong elements, and reports no error.
Rewrite GatherByFlatIndices(const Node& node, MatchContext& context) {
  const std::optional<Dims> dims = context.facts(node.output()).dims();
  const std::optional<Dims> indices = context.facts(node.input(1)).dims();
  if (!indices || indices->size() <= 2 || !dims || ElementCount(*dims) == 0 ||
      node.Int("batch_dims", 0) != 0)
    return Decline("its indices have few axes, or the sizes are not fixed");
  Patch patch;
  const Ref flat = patch.Add(
      {"Reshape"},
      {node.input(1), patch.Ints(node.Is("Gather") ? Dims{-1} : Dims{-1, indices->back()})});
  const Ref picked = patch.Add(node.operation(), {node.input(0), flat});
  const Ref shape = patch.Ints(*dims);
  return ReplaceWith(node, {"Reshape"}, {picked, shape}, std::move(patch));
}

// QNN has these for numbers alone.
Rewrite GatherAsIntegers(const Node& node, MatchContext& context) {
  if (context.facts(node.input(0)).type != DataType::kBool) return Decline("it gathers numbers");
  Patch patch;
  const Ref numbers = AddCast(patch, node.input(0), DataType::kBool, DataType::kInt32);
  const Ref picked = patch.Add(node.operation(), {numbers, node.input(1)});
  return ReplaceWith(node, {"Cast", {{"to", DataType::kBool}}}, {picked}, std::move(patch));
}

int64_t UnshareCodes(Model& model) {
  Graph& graph = model.graph();
  absl::flat_hash_set<const Value*> taken;
  int64_t changes = 0;
  for (Node* node : graph.nodes()) {
    const Value* codes = node->Is("DequantizeLinear") ? node->input(0) : nullptr;
    if (!codes || !codes->constant() || taken.insert(codes).second) continue;
    node->SetInput(0, GraphBuilder(graph).Constant(*codes->constant(), codes->name()));
    ++changes;
  }
  return changes;
}

}  // namespace

Pass UnshareCodesPass() {
  return {"unshare-codes", "Give each DequantizeLinear of a constant its own codes",
          [](Model& model, PassContext&) { return UnshareCodes(model); }, /*keeps_facts=*/true};
}

Pass RespellPass() {
  return PatternPass("respell-for-qnn", "Respell what QNN refuses or gets wrong",
                     {{{"Gather", "GatherND"}, GatherByFlatIndices},
                      {{"GatherElements", "GatherND"}, GatherAsIntegers}});
}

}  // namespace onnxmill::internal::qnn
