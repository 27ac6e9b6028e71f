#include "toolkit/proto/definition.h"

#include <algorithm>

#include "onnx/defs/schema.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/from_proto.h"
#include "toolkit/proto/to_proto.h"
#include "toolkit/proto/type_proto.h"

namespace onnxmill::internal {
namespace {

absl::StatusOr<onnx::NodeProto> CallOf(const Node& node) {
  onnx::NodeProto call;
  for (const Value* input : node.inputs()) call.add_input(input ? input->name() : "");
  for (int i = 0; i < node.output_count(); ++i)
    call.add_output(node.output(i) ? node.output(i)->name() : "");
  for (const Attribute& attribute : node.attributes())
    MILL_RETURN_IF_ERROR(AttributeToProto(attribute, node, *call.add_attribute()));
  return call;
}

bool BuildBody(const onnx::OpSchema& schema, const onnx::NodeProto& call,
               const std::vector<Type>& input_types, int opset, onnx::FunctionProto& function) {
  if (!schema.HasContextDependentFunction()) {
    const onnx::FunctionProto* body = schema.GetFunction(opset);
    if (body) function = *body;
    return body != nullptr;
  }
  std::vector<onnx::TypeProto> types(input_types.size());
  for (size_t i = 0; i < types.size(); ++i) TypeToProto(input_types[i], types[i]);
  try {
    return schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types),
                                                function, opset);
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> DefinitionOf(const Node& node,
                                                    const std::vector<Type>& input_types) {
  const int opset = static_cast<int>(node.graph().model().opset());
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset, "");
  MILL_ASSIGN_OR_RETURN(const onnx::NodeProto call, CallOf(node));
  onnx::ModelProto holder;
  holder.mutable_graph();
  onnx::FunctionProto& function = *holder.add_functions();
  if (!schema || !BuildBody(*schema, call, input_types, opset, function))
    return ModelError("onnx can't spell it out for what is known of its inputs");
  for (const auto& [name, attribute] : schema->attributes()) {
    if (attribute.default_value.type() != onnx::AttributeProto::UNDEFINED)
      *function.add_attribute_proto() = attribute.default_value;
  }
  // A body leaves out the optional outputs that the node does not ask for.
  for (int i = 0; i < function.output_size(); ++i) {
    if (!node.output(i) && function.input_size() > 0) function.set_output(i, function.input(0));
  }
  return ModelFromProto(holder);
}

bool HasDefinition(const std::string& op_type, int64_t opset) {
  const auto* schema = onnx::OpSchemaRegistry::Schema(op_type, static_cast<int>(opset), "");
  const auto is_reached = [&](int version) { return version <= opset; };
  return schema &&
         (std::ranges::any_of(schema->function_opset_versions(), is_reached) ||
          std::ranges::any_of(schema->context_dependent_function_opset_versions(), is_reached));
}

}  // namespace onnxmill::internal
