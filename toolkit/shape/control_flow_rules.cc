// Facts across the borders of If, Loop and Scan. Symbols made inside a loop never leave it,
// since they differ from one iteration to the next.

#include <algorithm>

#include "toolkit/ir/model.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/shape/inference.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

Facts TypeOnly(const Facts& facts) { return {.type = facts.type, .container = facts.container}; }

const Facts& BodyOutput(Inference& it, std::string_view attribute, int index) {
  const Graph* body = it.node.Subgraph(attribute);
  return it.shapes.Of(body ? body->exit().input(index) : nullptr);
}

void InferIf(Inference& it) {
  const auto condition = it.shapes.IntsOf(it.node.input(0));
  for (int i = 0; i < it.node.output_count(); ++i) {
    const Facts& a = BodyOutput(it, "then_branch", i);
    const Facts& b = BodyOutput(it, "else_branch", i);
    if (condition && condition->size() == 1 && !a.container && !b.container) {
      it.out(i) = condition->front() != 0 ? a : b;
      continue;
    }
    // One branch may give a plain value where the other gives an optional.
    const bool prefer_a = a.container ? !b.container || a.container->kind == Type::Kind::kOptional
                                      : !b.container && a.type != DataType::kUndefined;
    it.out(i) = TypeOnly(prefer_a ? a : b);
    if (!a.shape || a.rank() != b.rank()) continue;
    Shape& out = it.out(i).shape.emplace();
    for (int axis = 0; axis < a.rank(); ++axis) {
      out.push_back(a.dim(axis) == b.dim(axis) ? a.dim(axis) : it.UnknownSize());
    }
  }
}

// A stacked output may be empty, and runtimes then make up its shape.
void InferIterated(Inference& it) {
  const int skipped = it.node.Is("Loop") ? 1 : 0;
  for (int i = 0; i < it.node.output_count(); ++i)
    it.out(i) = TypeOnly(BodyOutput(it, "body", i + skipped));
}

Facts FactsOfScanInput(const Node& scan, int index, ShapeAnalysis& shapes) {
  const Facts& outer = shapes.Of(scan.input(index));
  const int64_t scanned = index - (scan.input_count() - scan.Int("num_scan_inputs", 0));
  if (scanned < 0) return TypeOnly(outer);
  const Dims* axes = scan.Ints("scan_input_axes");
  const auto axis =
      NormalizeAxis(axes && scanned < std::ssize(*axes) ? (*axes)[scanned] : 0, outer.rank());
  if (!axis) return TypeOnly(outer);
  Facts facts{.type = outer.type, .shape = outer.shape};
  facts.shape->erase(facts.shape->begin() + *axis);
  return facts;
}

}  // namespace

Facts FactsOfBodyInput(const Value& input, ShapeAnalysis& shapes) {
  const Graph& body = input.graph();
  const Node& owner = *body.owner();
  const int index =
      static_cast<int>(std::ranges::find(body.inputs(), &input) - body.inputs().begin());
  if (owner.Is("Scan") && body.model().opset() >= since::kUnbatchedScan)
    return FactsOfScanInput(owner, index, shapes);
  // A carried value may change its shape from one iteration to the next.
  Facts declared = input.declaration() ? FactsOfType(input.declaration()->type) : Facts();
  if (declared.type != DataType::kUndefined || declared.container || !owner.Is("Loop"))
    return declared;
  if (index < 2) return {.type = index == 0 ? DataType::kInt64 : DataType::kBool};
  return TypeOnly(shapes.Of(owner.input(index)));
}

void AddControlFlowRules(RuleTable& table) {
  table.Add({"If"}, InferIf);
  table.Add({"Loop", "Scan"}, InferIterated);
}

}  // namespace onnxmill::internal
