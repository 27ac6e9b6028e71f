#include "io/read/imports.h"

#include <algorithm>
#include <map>

#include "toolkit/ir/walk.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal::io {
namespace {

bool IsValidAt(const Node& node, int64_t version) {
  const Signature* signature = FindSignature(node.op_type(), version, node.domain());
  return signature && !signature->deprecated &&
         std::ranges::all_of(node.attributes(), [&](const Attribute& it) {
           return std::ranges::count(signature->attributes, it.name, &Signature::Parameter::name);
         });
}

// 0 if there is none.
int64_t VersionFor(const std::string& domain, const std::vector<const Node*>& nodes,
                   const Model& model) {
  if (domain == kMicrosoftDomain || std::ranges::count(model.functions, domain, &Function::domain))
    return 1;
  // No other domain has had as many versions as the standard one.
  for (int64_t version = 1; version <= NewestOpset(); ++version) {
    if (std::ranges::all_of(nodes, [&](const Node* node) { return IsValidAt(*node, version); }))
      return version;
  }
  return 0;
}

}  // namespace

std::vector<Opset> MissingImports(const Model& model) {
  std::map<std::string, std::vector<const Node*>> missing;
  for (const Node* node : Prefetched(AllNodes(model.graph()))) {
    if (!node->is_standard() && model.opset(node->domain()) == 0)
      missing[node->domain()].push_back(node);
  }
  std::vector<Opset> imports;
  for (const auto& [domain, nodes] : missing) {
    if (const int64_t version = VersionFor(domain, nodes, model); version > 0)
      imports.push_back({domain, version});
  }
  return imports;
}

}  // namespace onnxmill::internal::io
