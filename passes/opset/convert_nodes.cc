#include "passes/opset/convert_nodes.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "passes/opset/adapters/adapter.h"
#include "passes/opset/adapters/conformity.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/schema.h"

namespace onnxmill {
namespace {

constexpr int64_t kOldestSource = 7;

// By operator, for one direction across one version.
using Step = absl::flat_hash_map<std::string_view, std::vector<Adapt>>;

Step StepFor(int64_t version, Adapt Adapter::* direction) {
  static const auto& adapters = *[] {
    auto* all = new std::vector<Adapter>();
    AddArgumentAdapters(*all);
    return all;
  }();
  Step step;
  for (const Adapter& adapter : adapters) {
    if (adapter.version != version || !(adapter.*direction)) continue;
    for (const std::string_view name : adapter.operators) step[name].push_back(adapter.*direction);
  }
  return step;
}

// Inference goes by the model's opset, so it must come before the model is part old and part new.
void InferAround(const Node& node, ShapeAnalysis& shapes) {
  for (const Value* input : node.inputs()) shapes.Of(input);
  for (const Value* output : node.outputs()) shapes.Of(output);
}

absl::Status Refusal(const std::string& subject, int64_t target, const absl::Status& reason) {
  return InContext(absl::StrCat(subject, " has no equivalent at opset ", target), reason);
}

absl::StatusOr<int64_t> TakeStep(Model& model, int64_t next, Conversion& conversion) {
  const int64_t now = model.opset();
  const Step step = next > now ? StepFor(next, &Adapter::up) : StepFor(now, &Adapter::down);
  std::vector<Node*> affected;
  for (Node* node : conversion.nodes) {
    if (node->erased() || !step.contains(node->op_type()) || !FindSignature(*node)) continue;
    InferAround(*node, conversion.shapes);
    affected.push_back(node);
  }
  model.SetOpset("", next);
  for (Node* node : affected) {
    const std::string op_type = node->op_type();
    for (const Adapt adapt : step.at(op_type)) {
      if (node->erased() || node->op_type() != op_type) break;
      NodeEditor editor(*node, conversion);
      const absl::Status status = adapt(editor);
      if (status.ok()) continue;
      return Refusal(Describe(*node), conversion.target,
                     ModelError(status.message(), "; choose opset ", now,
                                next > now ? " or earlier" : " or later"));
    }
  }
  return std::ssize(affected);
}

}  // namespace

absl::StatusOr<int64_t> ConvertNodes(Model& model, std::vector<Node*> nodes, int64_t target,
                                     ShapeAnalysis& shapes) {
  const int64_t source = model.opset();
  if (source < kOldestSource || source > NewestOpset()) {
    return ModelError("its opset is ", source, ", and only those from ", kOldestSource, " to ",
                      NewestOpset(), " can be converted; export it at one of them");
  }
  std::erase_if(nodes, [](const Node* node) { return !node->is_standard(); });
  for (const Node* node : nodes) InferAround(*node, shapes);
  Conversion conversion{.shapes = shapes, .target = target, .nodes = std::move(nodes)};
  int64_t changes = 0;
  while (model.opset() != target) {
    const int64_t next = model.opset() + (target > source ? 1 : -1);
    MILL_ASSIGN_OR_RETURN(const int64_t adapted, TakeStep(model, next, conversion));
    changes += adapted;
  }
  for (const Node* node : conversion.nodes) {
    if (node->erased()) continue;
    const absl::Status status = CheckConformity(*node, source, shapes);
    if (!status.ok()) return Refusal(Describe(*node), target, status);
  }
  return changes;
}

}  // namespace onnxmill
