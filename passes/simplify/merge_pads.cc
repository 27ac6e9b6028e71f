// Merges a Pad with zeros into the Conv, AveragePool or Pad after it. MaxPool is left alone: its
// own padding never wins, where a zero may.

#include <algorithm>

#include "passes/simplify/passes.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

// The amounts, if the node only adds zeros.
std::optional<Dims> ZeroPadding(const Node* pad, ShapeAnalysis& shapes) {
  if (!pad || pad->String("mode", "constant") != "constant" || pad->Float("value", 0) != 0)
    return std::nullopt;
  if (pad->input(2) && ScalarOf(pad->input(2)) != 0) return std::nullopt;
  const auto symbolic = PadsOf(*pad, shapes);
  auto pads = symbolic ? ToDims(*symbolic) : std::nullopt;
  if (pads &&
      std::ranges::any_of(*pads, [](int64_t amount) { return amount < 0 || amount > INT32_MAX; }))
    pads.reset();
  return pads;
}

Rewrite MatchPadPair(const Node& node, MatchContext& context) {
  const Node* inner = ExclusiveProducer(node.input(0), "Pad");
  auto pads = ZeroPadding(inner, context.shapes);
  const auto more = pads ? ZeroPadding(&node, context.shapes) : std::nullopt;
  if (!more || more->size() != pads->size())
    return Decline("it is not the second of two Pads with zeros");
  std::ranges::transform(*pads, *more, pads->begin(), std::plus());
  if (context.opset < since::kPadInputs)
    return ReplaceWith(node, {"Pad", {{"pads", *pads}}}, {inner->input(0)});
  Patch patch;
  const Ref amounts = patch.Ints(*pads);
  return ReplaceWith(node, {"Pad"}, {inner->input(0), amounts}, std::move(patch));
}

// An average counts the zeros of a Pad, so it must count its own padding too; and runtimes want
// that to be less than the kernel.
bool PoolCanPad(const Node& pool, const Dims& own, const Dims& total) {
  const Dims& kernel = *pool.Ints("kernel_shape");
  if (pool.Int("ceil_mode", 0) != 0 || kernel.size() * 2 != total.size()) return false;
  for (size_t i = 0; i < total.size(); ++i) {
    if (total[i] >= kernel[i % kernel.size()] ||
        (own[i] != 0 && pool.Int("count_include_pad", 0) == 0))
      return false;
  }
  return true;
}

Rewrite MatchWindow(const KernelSupport& kernels, const Node& node, MatchContext& context) {
  const Node* pad = Producer(node.input(0), "Pad");
  const auto pads = ZeroPadding(pad, context.shapes);
  if (!pads || pads->size() < 6) return Decline("it follows no Pad with zeros");
  const size_t rank = pads->size() / 2;
  if ((*pads)[0] + (*pads)[1] + (*pads)[rank] + (*pads)[rank + 1] != 0)
    return Decline("the Pad adds rows or channels", pad);
  if (node.String("auto_pad", "NOTSET").starts_with("SAME"))
    return Decline("it pads by itself, to a size");
  const size_t spatial = rank - 2;
  const bool has_own = node.Ints("pads") && node.String("auto_pad", "NOTSET") != "VALID";
  const Dims own = has_own ? *node.Ints("pads") : Dims(2 * spatial, 0);
  if (own.size() != 2 * spatial) return Decline("its pads do not fit its input");
  Dims total = own;
  for (size_t i = 0; i < total.size(); ++i)
    total[i] += (*pads)[i / spatial * rank + 2 + i % spatial];
  if (node.Is("AveragePool") && !PoolCanPad(node, own, total))
    return Decline("it would count the padding differently");

  Operation operation = node.operation();
  std::erase_if(operation.attributes, [](const Attribute& it) {
    return it.name == "pads" || it.name == "auto_pad" || it.name == "count_include_pad";
  });
  operation.attributes.emplace_back("pads", total);
  if (node.Is("AveragePool")) operation.attributes.emplace_back("count_include_pad", 1);
  if (kernels.Miscomputes(operation)) return Decline("the runtime would miscount the padding");
  return ReplaceWith(node, std::move(operation), {pad->input(0), node.input(1), node.input(2)});
}

}  // namespace

Pass MergePadsPass(const KernelSupport& kernels) {
  return PatternPass("merge-pads", "Merge a Pad into the Conv, AveragePool or Pad after it",
                     {{{"Pad"}, MatchPadPair},
                      {{"AveragePool", "Conv"}, std::bind_front(MatchWindow, std::cref(kernels))}});
}

}  // namespace onnxmill::internal
