#include "passes/selection.h"

#include <algorithm>
#include <memory>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

// Keeps the order of first mention.
class AliasList {
 public:
  void Add(std::string alias) {
    if (!alias.empty() && seen_.insert(alias).second) aliases_.push_back(std::move(alias));
  }
  std::vector<std::string> Take() && { return std::move(aliases_); }

 private:
  absl::flat_hash_set<std::string> seen_;
  std::vector<std::string> aliases_;
};

// The TorchScript exporter names a node of `head.layers.0` "/head/layers/layers.0/Gemm".
std::string ModuleOfName(std::string_view name) {
  if (!name.starts_with('/')) return "";
  std::vector<std::string_view> modules;
  for (const std::string_view part :
       absl::StrSplit(name.substr(0, name.rfind('/')), '/', absl::SkipEmpty())) {
    const size_t stem = modules.empty() ? 0 : modules.back().size();
    const bool is_item = stem > 0 && part.size() > stem + 1 && part.starts_with(modules.back()) &&
                         part[stem] == '.' && absl::ascii_isdigit(part[stem + 1]);
    if (is_item) modules.pop_back();
    modules.push_back(part);
  }
  return absl::StrJoin(modules, ".");
}

// The value that stands for the same weight beyond this use, or null.
const Value* PassedOn(const Use& use) {
  const Node& node = *use.node;
  if (node.IsAnyOf({"Identity", "Transpose", "Cast", "DequantizeLinear"}))
    return use.index == 0 ? node.output() : nullptr;
  const Graph* body = node.IsAnyOf({"Loop", "Scan"}) ? node.Subgraph("body") : nullptr;
  return body && use.index < std::ssize(body->inputs()) ? body->inputs()[use.index] : nullptr;
}

// In the order in which they were made, which for a loaded model is that of the file.
std::vector<const Node*> Users(const Value& weight) {
  std::vector<const Node*> users;
  for (std::vector<const Value*> pending = {&weight}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      if (!use.node->is_exit()) users.push_back(use.node);
      if (const Value* next = PassedOn(use)) pending.push_back(next);
    }
  }
  std::ranges::stable_sort(users, {}, [](const Node* node) {
    return node->output() ? node->output()->id() : INT64_MAX;
  });
  return users;
}

// Remembers which patterns have matched.
class Patterns {
 public:
  explicit Patterns(const std::vector<std::string>& patterns) : matched_(patterns.size()) {
    for (const std::string& pattern : patterns)
      expressions_.push_back(std::make_unique<RE2>(pattern));
  }

  bool MatchAny(const std::vector<std::string>& names) {
    bool any = false;
    for (size_t i = 0; i < expressions_.size(); ++i) {
      for (const std::string& name : names) {
        if (RE2::PartialMatch(name, *expressions_[i])) any = matched_[i] = true;
      }
    }
    return any;
  }

  absl::Status CheckAllMatched() const {
    for (size_t i = 0; i < expressions_.size(); ++i) {
      if (matched_[i]) continue;
      return ModelError("--exclude: '", expressions_[i]->pattern(),
                        "' matches no node, module or weight; `onnxmill inspect` lists the weights "
                        "and the names that they go by");
    }
    return absl::OkStatus();
  }

 private:
  std::vector<std::unique_ptr<RE2>> expressions_;
  std::vector<bool> matched_;
};

}  // namespace

// The dynamo exporter records "['', 'head', 'head.layers.0', 'linear']": modules, then the call.
std::string RecordedModule(const Node& node) {
  for (const auto& [key, value] : node.metadata().properties) {
    if (key != "pkg.torch.onnx.name_scopes") continue;
    const std::vector<std::string_view> parts = absl::StrSplit(value, '\'');
    constexpr size_t kInnermostModuleFromEnd = 4;
    if (parts.size() > kInnermostModuleFromEnd)
      return std::string(parts[parts.size() - kInnermostModuleFromEnd]);
  }
  return "";
}

std::vector<std::string> NodeAliases(const Node& node) {
  AliasList aliases;
  aliases.Add(RecordedModule(node));
  aliases.Add(ModuleOfName(node.name()));
  aliases.Add(node.name());
  for (const std::string& name : node.former_names) {
    aliases.Add(ModuleOfName(name));
    aliases.Add(name);
  }
  // A node without a name goes by its first output, as it does in messages.
  if (node.name().empty() && node.output()) aliases.Add(node.output()->name());
  return std::move(aliases).Take();
}

std::vector<std::string> WeightAliases(const Value& weight) {
  AliasList aliases;
  aliases.Add(weight.name());
  for (const Node* user : Users(weight)) {
    for (std::string& alias : NodeAliases(*user)) aliases.Add(std::move(alias));
  }
  return std::move(aliases).Take();
}

absl::StatusOr<Selection> Selection::Make(const std::vector<std::string>& patterns,
                                          const Model& model) {
  Selection selection;
  if (patterns.empty()) return selection;
  Patterns matcher(patterns);
  absl::flat_hash_set<const Node*> named;
  for (const Node* node : AllNodes(model.graph())) {
    if (matcher.MatchAny(NodeAliases(*node))) named.insert(node);
  }
  selection.nodes_ = named;
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (const Value* weight : graph->initializers()) {
      const std::vector<const Node*> users = Users(*weight);
      const bool is_named = matcher.MatchAny({weight->name()});
      if (is_named) selection.nodes_.insert(users.begin(), users.end());
      if (is_named || std::ranges::any_of(users, [&](auto* user) { return named.contains(user); }))
        selection.weights_.insert(weight);
    }
  }
  MILL_RETURN_IF_ERROR(matcher.CheckAllMatched());
  return selection;
}

}  // namespace onnxmill::internal
