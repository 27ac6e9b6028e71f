#include "api/jobs/profile/modules.h"

#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

constexpr char kUnknown[] = "(unknown)";

std::string ModuleOf(const Node& node) {
  // torch.export lists the scopes from the outermost, and then the node: ['', 'h.0', 'h.0.mlp',
  // 'gelu'].
  static const LazyRE2 last_scope = {R"('([^']*)', '[^']*'\]$)"};
  static const LazyRE2 index = {R"(([./_])\d+\b)"};
  const size_t slash = node.name().rfind('/');
  std::string module = slash == std::string::npos ? "" : node.name().substr(0, slash);
  bool is_known = slash != std::string::npos;
  for (const auto& [key, value] : node.metadata().properties) {
    if (key == "pkg.torch.onnx.name_scopes")
      is_known |= RE2::PartialMatch(value, *last_scope, &module);
  }
  RE2::GlobalReplace(&module, *index, R"(\1*)");
  module = std::string(absl::StripPrefix(module, "/"));
  return !is_known ? kUnknown : module.empty() ? "(top level)" : module;
}

}  // namespace

Modules::Modules(const Model& model) {
  for (const Node* node : AllNodes(model.graph())) {
    const std::string module = ModuleOf(*node);
    by_name_[node->name()] = module;
    for (const Value* output : node->outputs()) by_name_.emplace(output->name(), module);
  }
}

std::string Modules::Of(std::string_view name_in_runtime) const {
  for (std::string_view name = name_in_runtime; !name.empty();) {
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    const size_t end = name.find_last_of("/_");
    name = name.substr(0, end == std::string_view::npos ? 0 : end);
  }
  return kUnknown;
}

}  // namespace onnxmill::internal
