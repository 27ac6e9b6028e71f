#include "toolkit/proto/schema.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "onnx/defs/schema.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/proto/tensor_proto.h"
#include "toolkit/proto/to_proto.h"
#include "toolkit/proto/type_proto.h"

namespace onnxmill::internal {
namespace {

// Inference reads only the type and shape of a larger attribute tensor.
constexpr int64_t kMaxAttributeTensorBytes = 4096;

int NewestVersion(const std::string& domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(domain);
  return found == ranges.end() ? 0 : found->second.second;
}

const onnx::OpSchema* FindSchema(std::string_view op_type, int64_t opset, std::string_view domain) {
  const std::string name(IsStandardDomain(domain) ? "" : domain);
  if (opset > NewestVersion(name)) return nullptr;
  return onnx::OpSchemaRegistry::Schema(std::string(op_type), static_cast<int>(opset), name);
}

std::vector<Signature::Slot> Slots(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  std::vector<Signature::Slot> slots;
  for (const auto& parameter : parameters) {
    Signature::Slot& slot = slots.emplace_back();
    slot.name = parameter.GetName();
    slot.type_variable = parameter.GetTypeStr();
    for (const std::string* type : parameter.GetTypes()) slot.allowed_types.push_back(*type);
    std::ranges::sort(slot.allowed_types);
    slot.optional = parameter.GetOption() == onnx::OpSchema::Optional;
    slot.variadic = parameter.GetOption() == onnx::OpSchema::Variadic;
    slot.homogeneous = parameter.GetIsHomogeneous();
  }
  return slots;
}

Signature SignatureOf(const onnx::OpSchema& schema) {
  Signature signature{schema.since_version(), schema.deprecated(),    schema.min_input(),
                      schema.min_output(),    Slots(schema.inputs()), Slots(schema.outputs())};
  for (const auto& [name, attribute] : schema.attributes()) {
    signature.attributes.push_back(
        {name, static_cast<Attribute::Kind>(attribute.type), attribute.required});
  }
  std::ranges::sort(signature.attributes, {}, &Signature::Parameter::name);
  return signature;
}

const Signature::Slot* SlotAt(const std::vector<Signature::Slot>& slots, int index) {
  if (index < std::ssize(slots)) return &slots[index];
  return !slots.empty() && slots.back().variadic ? &slots.back() : nullptr;
}

absl::Status VerifySignature(const Node& node, const Signature& signature) {
  for (int i = 0; i < std::max(node.input_count(), signature.min_inputs); ++i) {
    const Signature::Slot* slot = signature.input(i);
    if (!slot && node.input(i)) return ModelError("it has too many inputs");
    if (slot && !slot->optional && !node.input(i)) return ModelError("it lacks input ", i);
  }
  for (int i = 0; i < std::max(node.output_count(), signature.min_outputs); ++i) {
    const Signature::Slot* slot = signature.output(i);
    if (!slot && node.output(i)) return ModelError("it has too many outputs");
    if (slot && !slot->optional && !slot->variadic && !node.output(i)) {
      return ModelError("it lacks output ", i);
    }
  }
  for (const Signature::Parameter& parameter : signature.attributes) {
    const Attribute* attribute = node.FindAttribute(parameter.name);
    if (!attribute && parameter.required)
      return ModelError("it lacks attribute '", parameter.name, "'");
    if (attribute && (attribute->kind != parameter.kind || !attribute->reference.empty())) {
      return ModelError("its attribute '", parameter.name, "' has the wrong type");
    }
  }
  return absl::OkStatus();
}

class NodeContext : public onnx::InferenceContext {
 public:
  NodeContext(const Node& node, const std::vector<Type>& types, const std::vector<Tensor>& values)
      : node_(node), values_(values), inputs_(types.size()), outputs_(node.output_count()) {
    for (size_t i = 0; i < types.size(); ++i) TypeToProto(types[i], inputs_[i]);
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const Attribute* attribute = node_.FindAttribute(name);
    if (!attribute) return nullptr;
    const auto [entry, is_new] = attributes_.try_emplace(name);
    if (!is_new) return &entry->second;
    const Tensor* tensor = node_.TensorAttribute(name);
    if (tensor && tensor->byte_size() > kMaxAttributeTensorBytes) {
      PutTypeAndDims(*tensor, *entry->second.mutable_t());
    } else if (!AttributeToProto(*attribute, node_, entry->second).ok()) {
      throw onnx::InferenceError("unreadable attribute");
    }
    return &entry->second;
  }

  const onnx::TensorProto* getInputData(size_t index) const override {
    if (!values_.at(index)) return nullptr;
    const auto [entry, is_new] = data_.try_emplace(index);
    if (is_new && !PutElements(values_[index], false, entry->second).ok()) {
      throw onnx::InferenceError("unreadable input");
    }
    return &entry->second;
  }

  size_t getNumInputs() const override { return inputs_.size(); }
  const onnx::TypeProto* getInputType(size_t index) const override {
    const onnx::TypeProto& type = inputs_.at(index);
    return node_.input(static_cast<int>(index)) ? &type : nullptr;
  }
  size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t index) override { return &outputs_.at(index); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string&) override {
    return nullptr;
  }
  const onnx::SparseTensorProto* getInputSparseData(size_t) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t) const override { return nullptr; }

 private:
  const Node& node_;
  const std::vector<Tensor>& values_;
  std::vector<onnx::TypeProto> inputs_;
  std::vector<onnx::TypeProto> outputs_;
  mutable std::map<std::string, onnx::AttributeProto> attributes_;
  mutable std::map<size_t, onnx::TensorProto> data_;
};

}  // namespace

bool Signature::Slot::AllowsTensorOf(DataType type) const {
  return std::ranges::binary_search(allowed_types, absl::StrCat("tensor(", TypeName(type), ")"));
}

const Signature::Slot* Signature::input(int index) const { return SlotAt(inputs, index); }
const Signature::Slot* Signature::output(int index) const { return SlotAt(outputs, index); }

int NewestOpset() { return NewestVersion(""); }

const Signature* FindSignature(std::string_view op_type, int64_t opset, std::string_view domain) {
  const onnx::OpSchema* schema = FindSchema(op_type, opset, domain);
  if (!schema) return nullptr;
  static std::mutex mutex;
  static auto& signatures = *new std::map<const onnx::OpSchema*, Signature>();
  const std::lock_guard lock(mutex);
  auto found = signatures.find(schema);
  if (found == signatures.end()) found = signatures.emplace(schema, SignatureOf(*schema)).first;
  return &found->second;
}

const Signature* FindSignature(const Node& node) {
  return FindSignature(node.op_type(), node.graph().model().opset(node.domain()), node.domain());
}

absl::Status VerifySignatures(const Model& model) {
  for (const Node* node : Prefetched(AllNodes(model.graph()))) {
    const Signature* signature = FindSignature(*node);
    if (!signature) continue;
    const absl::Status status = VerifySignature(*node, *signature);
    if (!status.ok()) {
      return InContext(
          absl::StrCat(Describe(*node), " is not valid at opset ", model.opset(node->domain())),
          status);
    }
  }
  return absl::OkStatus();
}

int64_t IrVersionForOpsets(const std::vector<Opset>& opsets) {
  // The first opset of each IR version from 4 on.
  constexpr int64_t kStandard[] = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
  constexpr int64_t kMachineLearning[] = {2, 2, 2, 3, 3, 4, 5};
  const auto version = [](const auto& firsts, int64_t opset) {
    return 3 + std::ranges::count_if(firsts, [&](int64_t first) { return first <= opset; });
  };
  return std::max(version(kStandard, OpsetVersion(opsets, "")),
                  version(kMachineLearning, OpsetVersion(opsets, "ai.onnx.ml")));
}

std::vector<Type> InferOutputTypes(const Node& node, const std::vector<Type>& input_types,
                                   const std::vector<Tensor>& input_values) {
  std::vector<Type> types(node.output_count());
  const onnx::OpSchema* schema =
      FindSchema(node.op_type(), node.graph().model().opset(node.domain()), node.domain());
  if (!schema || !schema->has_type_and_shape_inference_function()) return types;
  NodeContext context(node, input_types, input_values);
  try {
    schema->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception&) {
    return types;
  }
  for (size_t i = 0; i < types.size(); ++i) types[i] = ModelledType(*context.getOutputType(i));
  return types;
}

}  // namespace onnxmill::internal
