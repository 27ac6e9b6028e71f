#include <functional>

#include "toolkit/ir/graph.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

uint64_t HashName(std::string_view name) { return std::hash<std::string_view>()(name); }

Value::Value(Model& model, std::string name)
    : id_(model.NextValueId()), name_hash_(HashName(name)), name_(std::move(name)) {
  model.ReserveName(name_hash_);
}

Value::~Value() = default;

void Value::set_name(std::string name) {
  name_ = std::move(name);
  name_hash_ = HashName(name_);
  graph().model().ReserveName(name_hash_);
}

Graph& Value::graph() const { return producer_ ? producer_->graph() : *graph_; }

bool Value::erased() const { return erased_ || (producer_ && producer_->erased()); }

Node* Value::sole_user() const {
  return uses_.size() == 1 && !is_graph_output() ? uses_[0].node : nullptr;
}

void Value::set_declaration(Declaration declaration) {
  declaration_ = std::make_unique<Declaration>(std::move(declaration));
}

}  // namespace onnxmill::internal
