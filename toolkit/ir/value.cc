#include "toolkit/ir/graph.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

Value::Value(Model& model, std::string name) : name_(std::move(name)), id_(model.NextValueId()) {
  model.ReserveName(name_);
}

Value::~Value() = default;

void Value::set_name(std::string name) {
  name_ = std::move(name);
  graph().model().ReserveName(name_);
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
