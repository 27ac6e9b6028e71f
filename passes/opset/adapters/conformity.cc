#include "passes/opset/adapters/conformity.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/model.h"
#include "toolkit/ops/opaque.h"
#include "toolkit/ops/operators.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

// As schemas spell it. Empty if it is not known, or of a kind that no version restricts.
std::string SchemaSpelling(const Type& type) {
  if (type.kind == Type::Kind::kTensor) {
    return type.element == DataType::kUndefined
               ? ""
               : absl::StrCat("tensor(", TypeName(type.element), ")");
  }
  const bool is_sequence = type.kind == Type::Kind::kSequence;
  if (type.inner.empty() || (!is_sequence && type.kind != Type::Kind::kOptional)) return "";
  const std::string inner = SchemaSpelling(type.inner[0]);
  return inner.empty() ? "" : absl::StrCat(is_sequence ? "seq(" : "optional(", inner, ")");
}

class TypeCheck {
 public:
  explicit TypeCheck(ShapeAnalysis& shapes) : shapes_(shapes) {}

  absl::Status Check(const Value* value, const Signature::Slot* slot) {
    if (!value) return absl::OkStatus();
    if (!slot) return ModelError("there it has no place for '", value->name(), "'");
    const Facts& facts = shapes_.Of(value);
    if (facts.type != DataType::kUndefined && !IsKnown(facts.type)) {
      return ModelError("'", value->name(), "' has element type ", static_cast<int>(facts.type),
                        ", which this onnxmill does not know");
    }
    const std::string type =
        SchemaSpelling(facts.container ? *facts.container : Type::OfTensor(facts.type));
    if (type.empty()) return absl::OkStatus();
    if (!std::ranges::binary_search(slot->allowed_types, type))
      return ModelError("there '", value->name(), "' may not be a ", type);
    if (!slot->homogeneous) return absl::OkStatus();
    const std::string& bound = bound_.try_emplace(slot->type_variable, type).first->second;
    if (bound == type) return absl::OkStatus();
    return ModelError("there it can't mix ", bound, " with ", type);
  }

 private:
  ShapeAnalysis& shapes_;
  absl::flat_hash_map<std::string_view, std::string> bound_;
};

absl::Status CheckAt(const Node& node, int64_t opset, ShapeAnalysis& shapes) {
  const Signature* signature = FindSignature(node.op_type(), opset);
  if (!signature || signature->deprecated) return ModelError("that opset has no ", node.op_type());
  if (node.input_count() < signature->min_inputs) return ModelError("there it needs more inputs");
  for (const Attribute& attribute : node.attributes()) {
    // onnx's checker leaves names with two underscores to tools.
    if (attribute.name.starts_with("__") ||
        std::ranges::count(signature->attributes, attribute.name, &Signature::Parameter::name) > 0)
      continue;
    return ModelError("there it has no attribute '", attribute.name, "'");
  }
  TypeCheck types(shapes);
  for (int i = 0; i < node.input_count(); ++i)
    MILL_RETURN_IF_ERROR(types.Check(node.input(i), signature->input(i)));
  for (int i = 0; i < node.output_count(); ++i)
    MILL_RETURN_IF_ERROR(types.Check(node.output(i), signature->output(i)));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckConformity(const Node& node, int64_t source, ShapeAnalysis& shapes) {
  const int64_t target = node.graph().model().opset();
  const Signature* before = FindSignature(node.op_type(), source);
  const Signature* after = FindSignature(node.op_type(), target);
  if (!before && !after) {
    // A runtime may have operators of its own in the standard domain.
    const Signature* own = SignatureOf(node);
    if (own && !own->deprecated) return absl::OkStatus();
    return ModelError("neither opset has ", node.op_type(),
                      "; if it is a custom operator, give it a domain of its own");
  }
  if (before == after && after->deprecated) return absl::OkStatus();
  absl::Status status = CheckAt(node, target, shapes);
  if (status.ok()) return status;
  int64_t nearest = target;
  while (nearest != source && !CheckAt(node, nearest, shapes).ok())
    nearest += source > target ? 1 : -1;
  return ModelError(status.message(), "; choose opset ", nearest,
                    source > target ? " or later" : " or earlier");
}

}  // namespace onnxmill::internal
