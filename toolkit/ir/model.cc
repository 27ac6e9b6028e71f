#include "toolkit/ir/model.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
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

// Names go by their hashes. If two collide, FreshName only passes over one that it could have
// given.
struct Model::Names {
  absl::flat_hash_set<uint64_t> taken;
  // For each hint, the last number that was tried after it.
  absl::flat_hash_map<uint64_t, int64_t> last_numbers;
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

void Model::ReserveName(uint64_t hash) {
  if (names_) names_->taken.insert(hash);
}

std::string Model::FreshName(std::string_view hint) {
  if (!names_) {
    std::vector<uint64_t> hashes = {HashName("")};
    for (const Graph* graph : AllGraphs(*this)) {
      for (const Value* value : DefinedValues(*graph)) hashes.push_back(value->name_hash());
      for (const Node* node : Prefetched(graph->nodes())) hashes.push_back(HashName(node->name()));
      for (const auto& stray : graph->stray_declarations) hashes.push_back(HashName(stray.first));
    }
    names_ = std::make_unique<Names>();
    names_->taken.reserve(hashes.size());
    names_->taken.insert(hashes.begin(), hashes.end());
  }
  std::string name(hint);
  while (!names_->taken.insert(HashName(name)).second)
    name = absl::StrCat(hint, "_", ++names_->last_numbers[HashName(hint)]);
  return name;
}

void Model::CollectGarbage() {
  erased_nodes_.clear();
  erased_values_.clear();
}

}  // namespace onnxmill::internal
