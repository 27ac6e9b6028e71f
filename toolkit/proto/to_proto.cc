#include "toolkit/proto/to_proto.h"

#include <algorithm>
#include <tuple>

#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/proto/tensor_proto.h"
#include "toolkit/proto/type_proto.h"

namespace onnxmill::internal {
namespace {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

// We serialized these bytes ourselves, so they parse.
void Restore(const std::string& unmodelled, google::protobuf::MessageLite& proto) {
  if (!unmodelled.empty()) std::ignore = proto.MergeFromString(unmodelled);
}

// Call this first, so that modelled fields win.
template <typename Proto>
void PutMetadata(const Metadata& metadata, Proto& proto) {
  Restore(metadata.unmodelled, proto);
  if (!metadata.doc.empty()) proto.set_doc_string(metadata.doc);
  if constexpr (requires { proto.metadata_props(); }) {
    for (const auto& [key, value] : metadata.properties) {
      onnx::StringStringEntryProto& entry = *proto.add_metadata_props();
      entry.set_key(key);
      entry.set_value(value);
    }
  }
}

void PutOpsets(const std::vector<Opset>& opsets, Repeated<onnx::OperatorSetIdProto>& protos) {
  for (const Opset& opset : opsets) {
    onnx::OperatorSetIdProto& proto = *protos.Add();
    Restore(opset.unmodelled, proto);
    if (!opset.domain.empty()) proto.set_domain(opset.domain);
    proto.set_version(opset.version);
  }
}

void PutDeclaration(const std::string& name, const Declaration* declaration,
                    onnx::ValueInfoProto& proto) {
  proto.set_name(name);
  if (!declaration) return;
  PutMetadata(declaration->metadata, proto);
  const Type& type = declaration->type;
  if (type != Type() || !type.verbatim.empty()) TypeToProto(type, *proto.mutable_type());
}

// A function lists the types of its inputs among its value_info.
void PutValueInfo(const Graph& graph, bool with_inputs, Repeated<onnx::ValueInfoProto>& protos) {
  std::vector<std::pair<const std::string*, const Declaration*>> entries;
  for (const Value* value : DefinedValues(graph)) {
    if (!value->declaration() || (value->is_input() && !with_inputs)) continue;
    entries.emplace_back(&value->name(), value->declaration());
  }
  for (const auto& [name, declaration] : graph.stray_declarations) {
    entries.emplace_back(&name, &declaration);
  }
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.second->position; });
  for (const auto& [name, declaration] : entries) PutDeclaration(*name, declaration, *protos.Add());
}

absl::Status PutInline(const TensorSite& site, onnx::TensorProto& proto) {
  return PutElements(site.stored.tensor, site.stored.typed_fields, proto);
}

class Exporter {
 public:
  explicit Exporter(TensorExporter export_tensor) : export_tensor_(export_tensor) {}

  absl::Status PutGraph(const Graph& graph, onnx::GraphProto& proto) {
    PutMetadata(graph.metadata, proto);
    if (!graph.name.empty()) proto.set_name(graph.name);
    for (const Value* input : graph.inputs()) {
      PutDeclaration(input->name(), input->declaration(), *proto.add_input());
    }
    for (const Value* value : graph.initializers()) {
      MILL_RETURN_IF_ERROR(value->initializer()
                               ? PutInitializer(*value, *proto.add_initializer())
                               : PutInitializer(*value, *proto.add_sparse_initializer()));
    }
    for (const Node* node : Prefetched(graph.nodes()))
      MILL_RETURN_IF_ERROR(PutNode(*node, *proto.add_node()));
    for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
      PutDeclaration(graph.outputs()[i]->name(), &graph.output_declaration(i), *proto.add_output());
    }
    PutValueInfo(graph, /*with_inputs=*/false, *proto.mutable_value_info());
    return absl::OkStatus();
  }

  absl::Status PutFunction(const Function& function, onnx::FunctionProto& proto) {
    const Graph& body = *function.body;
    PutMetadata(body.metadata, proto);
    proto.set_name(function.name);
    if (!function.domain.empty()) proto.set_domain(function.domain);
    if (!function.overload.empty()) proto.set_overload(function.overload);
    PutOpsets(function.opsets, *proto.mutable_opset_import());
    for (const std::string& name : function.required_attributes) proto.add_attribute(name);
    for (const Attribute& attribute : function.defaults().attributes()) {
      MILL_RETURN_IF_ERROR(
          PutAttribute(attribute, function.defaults(), *proto.add_attribute_proto()));
    }
    for (const Value* input : body.inputs()) proto.add_input(input->name());
    for (const Value* value : body.initializers()) {
      MILL_RETURN_IF_ERROR(PutAsConstantNode(*value, *proto.add_node()));
    }
    for (const Node* node : body.nodes()) MILL_RETURN_IF_ERROR(PutNode(*node, *proto.add_node()));
    for (const Value* output : body.outputs()) proto.add_output(output->name());
    PutValueInfo(body, /*with_inputs=*/true, *proto.mutable_value_info());
    return absl::OkStatus();
  }

  absl::Status PutAttribute(const Attribute& attribute, const Node& node,
                            onnx::AttributeProto& proto) {
    using Kind = Attribute::Kind;
    const Kind kind = attribute.kind;
    PutMetadata(attribute.metadata, proto);
    proto.set_name(attribute.name);
    if (kind != Kind::kUndefined)
      proto.set_type(static_cast<onnx::AttributeProto::AttributeType>(kind));
    if (!attribute.reference.empty()) proto.set_ref_attr_name(attribute.reference);
    for (const float value : attribute.floats) {
      kind == Kind::kFloat ? proto.set_f(value) : proto.add_floats(value);
    }
    for (const std::string& value : attribute.strings) {
      *(kind == Kind::kString ? proto.mutable_s() : proto.add_strings()) = value;
    }
    for (const int64_t value : attribute.ints) {
      if (attribute.holds_graphs()) {
        auto& graph = *(kind == Kind::kGraph ? proto.mutable_g() : proto.add_graphs());
        MILL_RETURN_IF_ERROR(PutGraph(*node.subgraphs()[value], graph));
      } else {
        kind == Kind::kInt ? proto.set_i(value) : proto.add_ints(value);
      }
    }
    for (const StoredTensor& value : attribute.tensors) {
      auto& tensor = *(kind == Kind::kTensor ? proto.mutable_t() : proto.add_tensors());
      MILL_RETURN_IF_ERROR(PutTensor({.stored = value, .node = &node}, tensor));
    }
    for (const SparseTensor& value : attribute.sparse_tensors) {
      auto* sparse =
          kind == Kind::kSparseTensor ? proto.mutable_sparse_tensor() : proto.add_sparse_tensors();
      MILL_RETURN_IF_ERROR(PutSparseTensor(value, nullptr, &node, *sparse));
    }
    for (const Type& value : attribute.types) {
      TypeToProto(value, *(kind == Kind::kType ? proto.mutable_tp() : proto.add_type_protos()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status PutNode(const Node& node, onnx::NodeProto& proto) {
    PutMetadata(node.metadata(), proto);
    proto.set_op_type(node.op_type());
    if (!node.name().empty()) proto.set_name(node.name());
    if (!node.domain().empty()) proto.set_domain(node.domain());
    if (!node.operation().overload.empty()) proto.set_overload(node.operation().overload);
    for (const Value* input : node.inputs()) proto.add_input(input ? input->name() : "");
    for (int i = 0; i < node.output_count(); ++i) {
      proto.add_output(node.output(i) ? node.output(i)->name() : "");
    }
    for (const Attribute& attribute : node.attributes()) {
      MILL_RETURN_IF_ERROR(PutAttribute(attribute, node, *proto.add_attribute()));
    }
    return absl::OkStatus();
  }

  absl::Status PutAsConstantNode(const Value& value, onnx::NodeProto& proto) {
    proto.set_op_type("Constant");
    proto.add_output(value.name());
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(value.initializer() ? "value" : "sparse_value");
    attribute.set_type(value.initializer() ? onnx::AttributeProto::TENSOR
                                           : onnx::AttributeProto::SPARSE_TENSOR);
    return value.initializer() ? PutInitializer(value, *attribute.mutable_t())
                               : PutInitializer(value, *attribute.mutable_sparse_tensor());
  }

  absl::Status PutInitializer(const Value& value, onnx::TensorProto& proto) {
    return PutTensor({.stored = *value.initializer(), .initializer = &value}, proto);
  }

  absl::Status PutInitializer(const Value& value, onnx::SparseTensorProto& proto) {
    return PutSparseTensor(*value.sparse_initializer(), &value, nullptr, proto);
  }

  absl::Status PutTensor(const TensorSite& site, onnx::TensorProto& proto) {
    PutMetadata(site.stored.metadata, proto);
    const bool named_by_value = site.initializer && site.part != TensorSite::Part::kSparseIndices;
    const std::string& name = named_by_value ? site.initializer->name() : site.stored.name;
    if (!name.empty()) proto.set_name(name);
    PutTypeAndDims(site.stored.tensor, proto);
    return export_tensor_(site, proto);
  }

  absl::Status PutSparseTensor(const SparseTensor& sparse, const Value* initializer,
                               const Node* node, onnx::SparseTensorProto& proto) {
    using Part = TensorSite::Part;
    Restore(sparse.unmodelled, proto);
    proto.mutable_dims()->Assign(sparse.dims.begin(), sparse.dims.end());
    MILL_RETURN_IF_ERROR(PutTensor({sparse.values, Part::kSparseValues, initializer, node},
                                   *proto.mutable_values()));
    if (!sparse.indices.tensor) return absl::OkStatus();
    return PutTensor({sparse.indices, Part::kSparseIndices, initializer, node},
                     *proto.mutable_indices());
  }

  TensorExporter export_tensor_;
};

}  // namespace

absl::Status ModelToProto(const Model& model, TensorExporter export_tensor,
                          onnx::ModelProto& proto) {
  PutMetadata(model.metadata, proto);
  if (model.ir_version != 0) proto.set_ir_version(model.ir_version);
  if (!model.producer_name.empty()) proto.set_producer_name(model.producer_name);
  if (!model.producer_version.empty()) proto.set_producer_version(model.producer_version);
  PutOpsets(model.opsets, *proto.mutable_opset_import());
  Exporter exporter(export_tensor);
  MILL_RETURN_IF_ERROR(exporter.PutGraph(model.graph(), *proto.mutable_graph()));
  for (const Function& function : model.functions) {
    MILL_RETURN_IF_ERROR(exporter.PutFunction(function, *proto.add_functions()));
  }
  return absl::OkStatus();
}

absl::Status AttributeToProto(const Attribute& attribute, const Node& node,
                              onnx::AttributeProto& proto) {
  return Exporter(PutInline).PutAttribute(attribute, node, proto);
}

}  // namespace onnxmill::internal
