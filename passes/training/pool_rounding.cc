#include "passes/training/pool_rounding.h"

#include <cmath>

#include "passes/training/math_builder.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"

namespace onnxmill::internal {
namespace {

bool RoundsUp(const Node& node) {
  return node.IsAnyOf({"AveragePool", "MaxPool"}) && node.Int("ceil_mode", 0) != 0 &&
         node.Ints("kernel_shape") && !node.output(1) &&
         !node.String("auto_pad", "").starts_with("SAME");
}

Value* SpellOut(const Node& pool, MathBuilder& m) {
  const Dims& kernel = *pool.Ints("kernel_shape");
  const auto axes = std::ssize(kernel);
  const auto list = [&](const char* name, int64_t first, int64_t otherwise) {
    Dims values = pool.Ints(name) ? *pool.Ints(name) : Dims();
    values.resize(first + axes, otherwise);
    return m.Ints({values.begin() + first, values.end()});
  };
  Value* x = pool.input(0);
  Value* before = list("pads", 0, 0);
  Value* after = list("pads", axes, 0);
  Value* strides = list("strides", 0, 1);
  Value* one = m.Int(1);
  Value* span = m.Plus(m.Mul(m.Sub(m.Ints(kernel), one), list("dilations", 0, 1)), one);
  // The last window is the first to reach the end, unless that one starts beyond the input.
  Value* end = m.Plus(m.ShapeOf(x, 2), before);
  Value* latest = m.Add({"Min"}, {m.Plus(m.Sub(m.Plus(end, after), span), strides), end});
  Value* last = m.Mul(m.Div(m.Sub(latest, one), strides), strides);
  Value* needed = m.Sub(m.Plus(last, span), end);

  const auto pad = [&](Value* value, Value* first, Value* second, double filling) {
    Value* none = m.Ints({0, 0});
    return m.Add({"Pad"}, {value, m.Concat({none, first, none, second}), m.Number(filling)});
  };
  std::vector<Attribute> attributes = pool.attributes();
  std::erase_if(attributes, [](const Attribute& it) {
    return it.name != "kernel_shape" && it.name != "strides" && it.name != "dilations";
  });
  const auto run = [&](Value* padded) { return m.Add({pool.op_type(), attributes}, {padded}); };
  if (pool.Is("MaxPool")) return run(pad(x, before, needed, -HUGE_VAL));
  Value* ones = m.Filled(m.Concat({m.Ints({1, 1}), m.ShapeOf(x, 2)}), 1);
  Value* counted = pad(ones, before, after, pool.Int("count_include_pad", 0) != 0 ? 1 : 0);
  return m.Div(run(pad(x, before, needed, 0)),
               run(pad(counted, m.Ints(Dims(axes)), m.Sub(needed, after), 0)));
}

absl::StatusOr<int64_t> Run(Model& model, PassContext& context) {
  Graph& graph = model.graph();
  MathBuilder m(graph, context.shapes);
  int64_t changes = 0;
  for (Node* node : graph.nodes()) {
    if (!RoundsUp(*node)) continue;
    const DataType type = context.shapes.Of(node->input(0)).type;
    if (!IsFloat(type)) continue;
    m.Begin(node->output()->name(), type);
    ReplaceValue(node->output(), SpellOut(*node, m));
    graph.EraseNode(node);
    ++changes;
  }
  MILL_RETURN_IF_ERROR(SortNodes(graph));
  return changes;
}

}  // namespace

Pass SpellOutPoolRoundingPass() {
  return {"spell-out-pool-rounding", "Replace the ceil_mode of pools by padding", Run};
}

}  // namespace onnxmill::internal
