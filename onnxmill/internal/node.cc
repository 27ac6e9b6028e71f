// Value and Node, which only read; and attributes, both ways.

#include "onnxmill/internal/access.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

Attribute MakeAttribute(const std::string& name, const onnxmill::Tensor& tensor) {
  return {name, Access::Of(tensor)};
}
Attribute MakeAttribute(const std::string& name, const auto& value) { return {name, value}; }
Attribute MakeAttribute(const std::string& name, const std::vector<std::string>& strings) {
  Attribute attribute;
  attribute.name = name;
  attribute.kind = Attribute::Kind::kStrings;
  attribute.strings = strings;
  return attribute;
}

// Such as alpha = 0, where the operator takes a float.
void WidenIntegers(const Signature& signature, Attribute& attribute) {
  using enum Attribute::Kind;
  const auto wanted =
      std::ranges::find(signature.attributes, attribute.name, &Signature::Parameter::name);
  if (wanted == signature.attributes.end() ||
      !((wanted->kind == kFloat && attribute.kind == kInt) ||
        (wanted->kind == kFloats && attribute.kind == kInts)))
    return;
  attribute.kind = wanted->kind;
  for (const int64_t number : std::exchange(attribute.ints, {}))
    attribute.floats.push_back(static_cast<float>(number));
}

}  // namespace

Operation MakeOperation(std::string_view op, const Attributes& attributes) {
  const size_t dot = op.rfind('.');
  Operation operation{std::string(op.substr(dot + 1))};
  if (dot != std::string_view::npos) operation.domain = op.substr(0, dot);
  for (const auto& [name, value] : attributes)
    operation.attributes.push_back(
        std::visit([&](const auto& it) { return MakeAttribute(name, it); }, value));
  const Signature* signature = SignatureOf(operation.type, operation.domain, NewestOpset());
  if (signature) {
    for (Attribute& attribute : operation.attributes) WidenIntegers(*signature, attribute);
  }
  return operation;
}

}  // namespace onnxmill::internal

namespace onnxmill {

using internal::Access;

std::string Value::name() const { return inner_ ? inner_->name() : ""; }
bool Value::is_output() const { return inner_ && inner_->is_graph_output(); }

std::optional<Node> Value::producer() const {
  if (!inner_ || !inner_->producer()) return std::nullopt;
  return Access::Wrap(inner_->producer());
}

std::vector<Node> Value::users() const {
  std::vector<Node> users;
  if (!inner_) return users;
  for (const internal::Use& use : inner_->uses()) {
    if (!use.node->is_exit()) users.push_back(Access::Wrap(use.node));
  }
  return users;
}

std::optional<Tensor> Value::weight() const {
  if (!inner_ || !inner_->constant()) return std::nullopt;
  return Access::Wrap(*inner_->constant());
}

std::string Node::name() const { return inner_->name(); }

std::string Node::op() const { return internal::QualifiedType(*inner_); }

Value Node::input(int index) const {
  return Access::Wrap(index < 0 ? nullptr : inner_->input(index));
}
Value Node::output(int index) const {
  return Access::Wrap(index < 0 ? nullptr : inner_->output(index));
}

std::vector<Value> Node::inputs() const {
  std::vector<Value> values;
  for (int i = 0; i < inner_->input_count(); ++i) values.push_back(input(i));
  return values;
}

std::vector<Value> Node::outputs() const {
  std::vector<Value> values;
  for (int i = 0; i < inner_->output_count(); ++i) values.push_back(output(i));
  return values;
}

bool Node::is_removed() const { return inner_->erased(); }

Attributes Node::attributes() const {
  Attributes all;
  for (const internal::Attribute& it : inner_->attributes()) {
    if (std::optional<AttributeValue> value = attribute(it.name))
      all.emplace(it.name, *std::move(value));
  }
  return all;
}

std::optional<AttributeValue> Node::attribute(std::string_view name) const {
  const internal::Attribute* found = inner_->FindAttribute(name);
  if (!found || !found->reference.empty()) return std::nullopt;
  using enum internal::Attribute::Kind;
  switch (found->kind) {
    case kInt:
      return inner_->Int(name, 0);
    case kFloat:
      return inner_->Float(name, 0);
    case kString:
      return std::string(inner_->String(name, ""));
    case kTensor:
      if (const internal::Tensor* tensor = inner_->TensorAttribute(name))
        return Access::Wrap(*tensor);
      return std::nullopt;
    case kInts:
      return found->ints;
    case kFloats:
      return found->floats;
    case kStrings:
      return found->strings;
    default:
      return std::nullopt;
  }
}

}  // namespace onnxmill
