#include "passes/opset/convert_nodes.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "passes/opset/adapters/adapter.h"
#include "passes/opset/adapters/conformity.h"
#include "toolkit/base/status.h"
#include "toolkit/ops/opaque.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

// By operator, for one direction across one version.
using Step = absl::flat_hash_map<std::string_view, std::vector<Adapt>>;

Step StepFor(int64_t version, Adapt Adapter::* direction) {
  static const auto& adapters = *[] {
    auto* all = new std::vector<Adapter>();
    // Axes come first: they are normalized before a node turns into another operator.
    for (const auto add :
         {AddAxisAdapters, AddArgumentAdapters, AddAttributeAdapters, AddDecompositions,
          AddNormalizationAdapters, AddPoolingAdapters, AddQuantizationAdapters, AddResizeAdapters,
          AddRetiredAdapters, AddStructureAdapters, AddWidenedAdapters}) {
      add(*all);
    }
    return all;
  }();
  Step step;
  for (const Adapter& adapter : adapters) {
    if (adapter.version != version || !(adapter.*direction)) continue;
    for (const std::string_view name : adapter.operators) step[name].push_back(adapter.*direction);
  }
  return step;
}

class Converter {
 public:
  Converter(Model& model, Conversion conversion)
      : model_(model), source_(model.opset()), conversion_(std::move(conversion)) {}

  absl::StatusOr<int64_t> Run() {
    for (const Node* node : conversion_.nodes) {
      InferAround(*node);
      if (std::string part = UnknownPartOf(*node); !part.empty())
        unknown_parts_[node] = std::move(part);
    }
    while (model_.opset() < conversion_.target) {
      const int64_t next = model_.opset() + 1;
      MILL_RETURN_IF_ERROR(Apply(StepFor(next, &Adapter::up), 0, next));
    }
    while (model_.opset() > conversion_.target) {
      const int64_t now = model_.opset();
      // A decomposition may use other operators that are as new.
      for (size_t first = 0; first < conversion_.nodes.size();) {
        const size_t from = std::exchange(first, conversion_.nodes.size());
        MILL_RETURN_IF_ERROR(Apply(StepFor(now, &Adapter::decompose), from, now));
      }
      MILL_RETURN_IF_ERROR(Apply(StepFor(now, &Adapter::down), 0, now - 1));
    }
    for (const Node* node : conversion_.nodes) {
      if (node->erased()) continue;
      const absl::Status status = CheckConformity(*node, source_, conversion_.shapes);
      if (!status.ok()) return Refusal(*node, status.message());
    }
    return changes_;
  }

 private:
  // Inference goes by the model's opset, so it must come before the model is part old and part new.
  void InferAround(const Node& node) {
    for (const Value* input : node.inputs()) conversion_.shapes.Of(input);
    for (const Value* output : node.outputs()) conversion_.shapes.Of(output);
  }

  absl::Status Apply(const Step& step, size_t first_node, int64_t next) {
    const int64_t now = model_.opset();
    std::vector<Node*> affected;
    for (size_t i = first_node; !step.empty() && i < conversion_.nodes.size(); ++i) {
      Node* node = conversion_.nodes[i];
      if (node->erased() || !step.contains(node->op_type())) continue;
      if (!FindSignature(*node) && !HasTrait(*node, trait::kRetired)) continue;
      // An adapter would take no notice of it, or drop it.
      if (const auto part = unknown_parts_.find(node); part != unknown_parts_.end()) {
        return Refusal(*node, absl::StrCat("opset ", source_, " gives it no ", part->second,
                                           ", so its meaning is not known"));
      }
      InferAround(*node);
      affected.push_back(node);
    }
    model_.SetOpset("", next);
    for (Node* node : affected) {
      const absl::Status status = AdaptNode(*node, step.at(node->op_type()));
      if (status.ok()) continue;
      return Refusal(*node, absl::StrCat(status.message(), "; choose opset ", now,
                                         next > now ? " or earlier" : " or later"));
    }
    changes_ += std::ssize(affected);
    return absl::OkStatus();
  }

  absl::Status AdaptNode(Node& node, const std::vector<Adapt>& adapters) {
    const std::string op_type = node.op_type();
    const std::string origin = Origin(node);
    const size_t known = conversion_.nodes.size();
    for (const Adapt adapt : adapters) {
      if (node.erased() || node.op_type() != op_type) break;
      NodeEditor editor(node, conversion_);
      MILL_RETURN_IF_ERROR(adapt(editor));
    }
    if (node.op_type() != op_type) origins_[&node] = origin;
    for (size_t i = known; i < conversion_.nodes.size(); ++i)
      origins_[conversion_.nodes[i]] = origin;
    return absl::OkStatus();
  }

  // The node as the user knows it.
  std::string Origin(const Node& node) const {
    const auto found = origins_.find(&node);
    return found == origins_.end() ? Describe(node) : found->second;
  }

  absl::Status Refusal(const Node& node, std::string_view reason) const {
    const std::string part =
        origins_.contains(&node) ? absl::StrCat(" for the ", node.op_type(), " in it") : "";
    return ModelError(Origin(node), " has no equivalent at opset ", conversion_.target, part, ": ",
                      reason);
  }

  Model& model_;
  int64_t source_;
  Conversion conversion_;
  absl::flat_hash_map<const Node*, std::string> origins_;
  absl::flat_hash_map<const Node*, std::string> unknown_parts_;
  int64_t changes_ = 0;
};

}  // namespace

absl::StatusOr<int64_t> ConvertNodes(Model& model, std::vector<Node*> nodes, int64_t target,
                                     ShapeAnalysis& shapes) {
  std::erase_if(nodes, [](const Node* node) { return !node->is_standard(); });
  // An opset out of range is no obstacle while no node depends on it, as in many classical models.
  const int64_t nearest = std::clamp<int64_t>(model.opset(), since::kBroadcasting, NewestOpset());
  if (std::ranges::all_of(nodes, [&](const Node* node) {
        return FindSignature(*node) &&
               FindSignature(*node) == FindSignature(node->op_type(), nearest);
      }))
    model.SetOpset("", nearest);
  if (model.opset() != nearest) {
    return ModelError("its opset is ", model.opset(), ", and only those from ",
                      since::kBroadcasting, " to ", NewestOpset(),
                      " can be converted; export it at one of them");
  }
  return Converter(model, {.shapes = shapes, .target = target, .nodes = std::move(nodes)}).Run();
}

}  // namespace onnxmill::internal
