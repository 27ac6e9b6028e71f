#include "toolkit/ir/model.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

bool SameDomain(std::string_view a, std::string_view b) {
  return a == b || (IsStandardDomain(a) && IsStandardDomain(b));
}

}  // namespace

int64_t OpsetVersion(const std::vector<Opset>& opsets, std::string_view domain) {
  int64_t version = 0;  // Where a file repeats a domain, ONNX binds to the highest version.
  for (const Opset& opset : opsets) {
    if (SameDomain(opset.domain, domain)) version = std::max(version, opset.version);
  }
  return version;
}

struct Model::Names {
  // Each name in use, with the last number that was tried after it.
  absl::flat_hash_map<std::string, int64_t> taken;
};

Model::Model() : graph_(std::make_unique<Graph>(*this, nullptr)) {}

Model::~Model() = default;

void Model::SetOpset(std::string_view domain, int64_t version) {
  bool found = false;
  for (Opset& opset : opsets) {
    if (!SameDomain(opset.domain, domain)) continue;
    opset.version = version;
    found = true;
  }
  if (!found) opsets.push_back({.domain = std::string(domain), .version = version});
}

Function& Model::AddFunction() {
  Function& function = functions.emplace_back();
  function.defaults_holder = std::make_unique<Graph>(*this, nullptr);
  function.body = std::make_unique<Graph>(*this, nullptr);
  return function;
}

void Model::ReserveName(const std::string& name) {
  if (names_) names_->taken.try_emplace(name, 0);
}

std::string Model::FreshName(std::string_view hint) {
  if (!names_) {
    names_ = std::make_unique<Names>();
    ReserveName("");
    for (const Graph* graph : AllGraphs(*this)) {
      for (const Value* value : DefinedValues(*graph)) ReserveName(value->name());
      for (const Node* node : graph->nodes()) ReserveName(node->name());
      for (const auto& stray : graph->stray_declarations) ReserveName(stray.first);
    }
  }
  std::string name(hint);
  while (!names_->taken.try_emplace(name, 0).second) {
    name = absl::StrCat(hint, "_", ++names_->taken[hint]);
  }
  return name;
}

void Model::CollectGarbage() {
  erased_nodes_.clear();
  erased_values_.clear();
}

}  // namespace onnxmill::internal
