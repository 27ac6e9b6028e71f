#include "passes/opset/functions.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/opset/convert_nodes.h"
#include "passes/opset/expand_call.h"
#include "passes/opset/ir_version.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

// A few functions that each call the next twice stand for more nodes than memory holds.
constexpr int64_t kMaxInlinedNodes = 10'000'000;

std::string_view CanonicalDomain(std::string_view domain) {
  return IsStandardDomain(domain) ? std::string_view() : domain;
}

class FunctionIndex {
 public:
  explicit FunctionIndex(const Model& model) {
    for (const Function& it : model.functions)
      by_key_[{CanonicalDomain(it.domain), it.name, it.overload}] = &it;
  }

  // As in runtimes, a standard operator wins over a function of its name.
  const Function* CalledBy(const Node& node) const {
    const auto found = by_key_.find(
        Key{CanonicalDomain(node.domain()), node.op_type(), node.operation().overload});
    return found == by_key_.end() || FindSignature(node) ? nullptr : found->second;
  }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  absl::flat_hash_map<Key, const Function*> by_key_;
};

// The nodes that inlining makes of `graph`, up to just above the limit. It walks the calls depth
// first, with a stack of its own.
absl::StatusOr<int64_t> CountInlinedNodes(const Graph& graph, const FunctionIndex& index) {
  constexpr int64_t kOpen = -1;
  struct Frame {
    const Function* function;
    std::vector<Node*> pending;
    int64_t count = 0;
  };
  absl::flat_hash_map<const Function*, int64_t> counts;
  std::vector<Frame> stack = {{nullptr, AllNodes(graph)}};
  while (!stack.empty()) {
    Frame& frame = stack.back();
    if (frame.pending.empty()) {
      counts[frame.function] = frame.count;
      stack.pop_back();
      continue;
    }
    const Function* callee = index.CalledBy(*frame.pending.back());
    if (callee && counts.try_emplace(callee, kOpen).second) {
      stack.push_back({callee, AllNodes(*callee->body)});
      continue;
    }
    const int64_t inside = callee ? counts[callee] : 0;
    if (inside == kOpen)
      return ModelError("function '", callee->name, "' calls itself, which ONNX does not allow");
    frame.count = std::min(frame.count + inside + (frame.function ? 1 : 0), kMaxInlinedNodes + 1);
    frame.pending.pop_back();
  }
  return counts[nullptr];
}

// Makes the model import what a node from `function` needs. The standard domain can be converted.
absl::Status AdoptImport(const Node& node, const Function& function, Model& model) {
  const int64_t own = OpsetVersion(function.opsets, node.domain());
  const int64_t outer = model.opset(node.domain());
  if (outer == 0) model.SetOpset(node.domain(), own);
  if (own == 0 || outer == 0 || own == outer || node.is_standard()) return absl::OkStatus();
  const Signature* signature = FindSignature(node);
  if (signature && signature == FindSignature(node.op_type(), own, node.domain()))
    return absl::OkStatus();
  return ModelError(Describe(node), " is from version ", own, " of domain '", node.domain(),
                    "', but the model imports version ", outer,
                    "; make them agree, or pass --skip inline-functions");
}

// Nothing could check a body's nodes before their attributes were filled in, and inference and
// adapters rely on their signatures. They are checked as stand-ins, in a model of their own opset.
absl::Status VerifyBody(const std::vector<Node*>& nodes, const Function& function,
                        const Model& model) {
  Model stage;
  stage.opsets = model.opsets;
  for (const Opset& opset : function.opsets) stage.SetOpset(opset.domain, opset.version);
  Value* operand = stage.graph().AddInput("operand");
  for (const Node* node : nodes) {
    Node* twin = stage.graph().AddNode(node->operation(), {});
    twin->set_name(node->name());
    for (int i = 0; i < node->input_count(); ++i)
      twin->SetInput(i, node->input(i) ? operand : nullptr);
    for (int i = 0; i < node->output_count(); ++i)
      twin->AddOutput(node->output(i) ? node->output(i)->name() : "");
  }
  return VerifySignatures(stage);
}

absl::Status ConvertBody(const std::vector<Node*>& nodes, const Function& function, Model& model,
                         ShapeAnalysis& shapes) {
  const int64_t own = OpsetVersion(function.opsets, "");
  const int64_t outer = model.opset();
  const bool same = std::ranges::all_of(nodes, [&](const Node* node) {
    return !node->is_standard() || FindSignature(node->op_type(), own) == FindSignature(*node);
  });
  if (own == 0 || same) return absl::OkStatus();
  // What lies outside the body must be inferred at the model's opset.
  const absl::flat_hash_set<const Node*> inside(nodes.begin(), nodes.end());
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs()) {
      if (!input) continue;
      const Node* source = input->producer() ? input->producer() : input->graph().owner();
      if (!inside.contains(source)) shapes.Of(input);
    }
  }
  model.SetOpset("", own);
  return ConvertNodes(model, nodes, outer, shapes).status();
}

// Returns the new nodes, among which there may be further calls.
absl::StatusOr<std::vector<Node*>> Inline(Node& call, const Function& function,
                                          const FunctionIndex& index, ShapeAnalysis& shapes) {
  Model& model = call.graph().model();
  MILL_ASSIGN_OR_RETURN(Expansion expansion, ExpandCall(call, function));
  std::vector<Node*> operators = expansion.body;
  std::erase_if(operators, [&](const Node* node) { return index.CalledBy(*node) != nullptr; });
  for (const Node* node : operators) MILL_RETURN_IF_ERROR(AdoptImport(*node, function, model));
  MILL_RETURN_IF_ERROR(VerifyBody(operators, function, model));
  MILL_RETURN_IF_ERROR(ConvertBody(operators, function, model, shapes));
  expansion.body.insert(expansion.body.end(), expansion.arguments.begin(),
                        expansion.arguments.end());
  return std::move(expansion.body);
}

void DropFunctions(Model& model) {
  absl::flat_hash_set<std::string> unneeded;
  for (const Function& function : model.functions) {
    unneeded.insert(function.domain);
    for (const Opset& opset : function.opsets) unneeded.insert(opset.domain);
  }
  for (const Node* node : AllNodes(model.graph())) unneeded.erase(node->domain());
  model.functions.clear();
  std::erase_if(model.opsets, [&](const Opset& opset) {
    return !IsStandardDomain(opset.domain) && unneeded.contains(opset.domain);
  });
  // A model must import something.
  if (model.opsets.empty()) model.SetOpset("", 17);
}

}  // namespace

absl::StatusOr<int64_t> InlineFunctions(Model& model, ShapeAnalysis& shapes) {
  if (model.functions.empty()) return 0;
  const FunctionIndex index(model);
  MILL_ASSIGN_OR_RETURN(const int64_t count, CountInlinedNodes(model.graph(), index));
  if (count > kMaxInlinedNodes) {
    return ModelError("its functions expand to more than ", kMaxInlinedNodes,
                      " nodes; pass --skip inline-functions to keep them");
  }
  AllowPlainInitializers(model);
  int64_t changes = std::ssize(model.functions);
  // In running order, so that the types of a call's inputs can be inferred.
  std::vector<Node*> pending = AllNodes(model.graph());
  std::ranges::reverse(pending);
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    const Function* function = node->erased() ? nullptr : index.CalledBy(*node);
    if (!function) continue;
    const auto added = Inline(*node, *function, index, shapes);
    MILL_RETURN_IF_ERROR(
        InContext(absl::StrCat("function '", function->name, "'"), added.status()));
    pending.insert(pending.end(), added->rbegin(), added->rend());
    ++changes;
  }
  DropFunctions(model);
  shapes.Clear();
  return changes;
}

}  // namespace onnxmill::internal
