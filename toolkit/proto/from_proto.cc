#include "toolkit/proto/from_proto.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/proto/tensor_proto.h"
#include "toolkit/proto/type_proto.h"

// Each field that the IR models is taken out of its proto, and what remains is kept serialized.
// A string that is present but empty remains, so even its presence survives.
#define MILL_TAKE_STRING(proto, field)                         \
  ((proto).field().empty() ? std::string() : [&] {             \
    std::string taken = std::move(*(proto).mutable_##field()); \
    (proto).clear_##field();                                   \
    return taken;                                              \
  }())

namespace onnxmill::internal {
namespace {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

template <typename T>
Repeated<T> Take(Repeated<T>* field) {
  Repeated<T> taken;
  taken.Swap(field);
  return taken;
}

// Call this last, when the other fields have been taken.
template <typename Proto>
Metadata TakeMetadata(Proto& proto) {
  Metadata metadata;
  metadata.doc = MILL_TAKE_STRING(proto, doc_string);
  if constexpr (requires { proto.metadata_props(); }) {
    for (auto& entry : Take(proto.mutable_metadata_props())) {
      metadata.properties.emplace_back(std::move(*entry.mutable_key()),
                                       std::move(*entry.mutable_value()));
    }
  }
  metadata.unmodelled = proto.SerializeAsString();
  return metadata;
}

std::vector<Opset> TakeOpsets(Repeated<onnx::OperatorSetIdProto>* protos) {
  std::vector<Opset> opsets;
  for (auto& proto : Take(protos)) {
    Opset& opset = opsets.emplace_back();
    opset.domain = MILL_TAKE_STRING(proto, domain);
    opset.version = proto.version();
    proto.clear_version();
    opset.unmodelled = proto.SerializeAsString();
  }
  return opsets;
}

Declaration TakeDeclaration(onnx::ValueInfoProto& proto) {
  Declaration declaration;
  if (proto.type().ByteSizeLong() != 0) {
    declaration.type = TypeFromProto(proto.type());
    proto.clear_type();
  }
  proto.clear_name();
  declaration.metadata = TakeMetadata(proto);
  return declaration;
}

// The earliest files name no type.
onnx::AttributeProto::AttributeType KindOf(const onnx::AttributeProto& proto) {
  using Proto = onnx::AttributeProto;
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_i()) return Proto::INT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.has_t()) return Proto::TENSOR;
  if (proto.has_g()) return Proto::GRAPH;
  if (proto.floats_size() > 0) return Proto::FLOATS;
  if (proto.ints_size() > 0) return Proto::INTS;
  return proto.strings_size() > 0 ? Proto::STRINGS : Proto::UNDEFINED;
}

class Importer {
 public:
  explicit Importer(ExternalTensorResolver resolve) : resolve_(resolve) {}

  absl::Status ImportGraph(onnx::GraphProto& proto, Graph& graph) {
    scopes_.emplace_back();
    for (auto& tensor : Take(proto.mutable_initializer())) {
      MILL_ASSIGN_OR_RETURN(StoredTensor stored, ImportTensor(tensor));
      std::string name = std::exchange(stored.name, "");
      MILL_RETURN_IF_ERROR(Define(graph.AddInitializer(std::move(name), std::move(stored))));
    }
    for (auto& tensor : Take(proto.mutable_sparse_initializer())) {
      MILL_ASSIGN_OR_RETURN(SparseTensor sparse, ImportSparseTensor(tensor));
      std::string name = std::exchange(sparse.values.name, "");
      MILL_RETURN_IF_ERROR(Define(graph.AddInitializer(std::move(name), std::move(sparse))));
    }
    std::vector<Value*> inputs;
    for (auto& input : Take(proto.mutable_input())) {
      const auto known = scopes_.back().find(input.name());
      Value* value = known == scopes_.back().end() ? nullptr : known->second;
      if (input.name().empty()) return ModelError("an input has no name");
      if (value && value->declaration())
        return ModelError("input '", input.name(), "' is listed twice");
      if (!value) {
        value = graph.AddInput(input.name());
        MILL_RETURN_IF_ERROR(Define(value));
      }
      value->set_declaration(TakeDeclaration(input));
      inputs.push_back(value);
    }
    graph.SetInputs(std::move(inputs));
    MILL_RETURN_IF_ERROR(ImportNodes(Take(proto.mutable_node()), graph));
    for (auto& output : Take(proto.mutable_output())) {
      MILL_ASSIGN_OR_RETURN(Value * value, Find(output.name(), graph.exit()));
      graph.AddOutput(value, TakeDeclaration(output));
    }
    ImportValueInfo(Take(proto.mutable_value_info()), graph);
    graph.name = MILL_TAKE_STRING(proto, name);
    graph.metadata = TakeMetadata(proto);
    scopes_.pop_back();
    return absl::OkStatus();
  }

  absl::Status ImportFunction(onnx::FunctionProto& proto, Function& function) {
    Graph& body = *function.body;
    function.name = MILL_TAKE_STRING(proto, name);
    function.domain = MILL_TAKE_STRING(proto, domain);
    function.overload = MILL_TAKE_STRING(proto, overload);
    function.opsets = TakeOpsets(proto.mutable_opset_import());
    for (std::string& name : Take(proto.mutable_attribute())) {
      function.required_attributes.push_back(std::move(name));
    }
    scopes_.emplace_back();
    for (auto& attribute : Take(proto.mutable_attribute_proto())) {
      MILL_RETURN_IF_ERROR(ImportAttribute(attribute, function.defaults()));
    }
    for (std::string& name : Take(proto.mutable_input())) {
      MILL_RETURN_IF_ERROR(Define(body.AddInput(std::move(name))));
    }
    MILL_RETURN_IF_ERROR(ImportNodes(Take(proto.mutable_node()), body));
    for (const std::string& name : Take(proto.mutable_output())) {
      MILL_ASSIGN_OR_RETURN(Value * value, Find(name, body.exit()));
      body.AddOutput(value, {});
    }
    ImportValueInfo(Take(proto.mutable_value_info()), body);
    body.metadata = TakeMetadata(proto);
    scopes_.pop_back();
    return SortNodes(body);
  }

 private:
  absl::Status Define(Value* value) {
    if (value->name().empty())
      return ModelError("an initializer or a function's input has no name");
    if (scopes_.back().try_emplace(value->name(), value).second) return absl::OkStatus();
    return ModelError("'", value->name(), "' is defined twice; each value needs a name of its own");
  }

  absl::StatusOr<Value*> Find(const std::string& name, const Node& reader) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    if (reader.is_exit()) return ModelError("nothing produces the output '", name, "'");
    return ModelError(Describe(reader), " reads '", name, "', which nothing produces");
  }

  // Defines all outputs before it looks up any input, so the nodes may come in any order.
  absl::Status ImportNodes(Repeated<onnx::NodeProto> protos, Graph& graph) {
    scopes_.back().reserve(scopes_.back().size() + protos.size());
    for (onnx::NodeProto& proto : protos) {
      Node* node = graph.AddNode({.type = MILL_TAKE_STRING(proto, op_type),
                                  .domain = MILL_TAKE_STRING(proto, domain),
                                  .overload = MILL_TAKE_STRING(proto, overload)},
                                 {});
      node->set_name(MILL_TAKE_STRING(proto, name));
      for (std::string& name : Take(proto.mutable_output())) {
        if (Value* output = node->AddOutput(std::move(name))) MILL_RETURN_IF_ERROR(Define(output));
      }
    }
    auto proto = protos.begin();
    for (Node* node : graph.nodes()) {
      for (const std::string& name : Take(proto->mutable_input())) {
        Value* input = nullptr;
        if (!name.empty()) {
          MILL_ASSIGN_OR_RETURN(input, Find(name, *node));
        }
        node->SetInput(node->input_count(), input);
      }
      for (auto& attribute : Take(proto->mutable_attribute())) {
        const absl::Status status = ImportAttribute(attribute, *node);
        // Errors from within a subgraph name their own node.
        if (!status.ok())
          return node->subgraphs().empty() ? InContext(Describe(*node), status) : status;
      }
      node->metadata() = TakeMetadata(*proto++);
    }
    return absl::OkStatus();
  }

  void ImportValueInfo(Repeated<onnx::ValueInfoProto> protos, Graph& graph) {
    int64_t position = 0;
    for (onnx::ValueInfoProto& proto : protos) {
      std::string name = std::move(*proto.mutable_name());
      Declaration declaration = TakeDeclaration(proto);
      declaration.position = position++;
      const auto found = scopes_.back().find(name);
      if (found != scopes_.back().end() && !found->second->declaration()) {
        found->second->set_declaration(std::move(declaration));
      } else {
        graph.stray_declarations.emplace_back(std::move(name), std::move(declaration));
      }
    }
  }

  absl::Status ImportAttribute(onnx::AttributeProto& proto, Node& node) {
    Attribute attribute;
    attribute.name = MILL_TAKE_STRING(proto, name);
    attribute.kind = static_cast<Attribute::Kind>(KindOf(proto));
    attribute.reference = MILL_TAKE_STRING(proto, ref_attr_name);
    if (attribute.reference.empty()) MILL_RETURN_IF_ERROR(TakeValue(proto, node, attribute));
    proto.clear_type();
    attribute.metadata = TakeMetadata(proto);
    node.operation().attributes.push_back(std::move(attribute));
    return absl::OkStatus();
  }

  // A single value is moved to its list first, so that one loop serves both.
  absl::Status TakeValue(onnx::AttributeProto& proto, Node& node, Attribute& attribute) {
    using Kind = Attribute::Kind;
    switch (attribute.kind) {
      case Kind::kFloat:
        attribute.floats = {proto.f()};
        proto.clear_f();
        break;
      case Kind::kFloats:
        attribute.floats.assign(proto.floats().begin(), proto.floats().end());
        proto.clear_floats();
        break;
      case Kind::kInt:
        attribute.ints = {proto.i()};
        proto.clear_i();
        break;
      case Kind::kInts:
        attribute.ints.assign(proto.ints().begin(), proto.ints().end());
        proto.clear_ints();
        break;
      case Kind::kString:
        attribute.strings.push_back(std::move(*proto.mutable_s()));
        proto.clear_s();
        break;
      case Kind::kStrings:
        for (auto& text : Take(proto.mutable_strings()))
          attribute.strings.push_back(std::move(text));
        break;
      case Kind::kTensor:
        proto.add_tensors()->Swap(proto.mutable_t());
        proto.clear_t();
        [[fallthrough]];
      case Kind::kTensors:
        for (auto& tensor : Take(proto.mutable_tensors())) {
          MILL_ASSIGN_OR_RETURN(attribute.tensors.emplace_back(), ImportTensor(tensor));
        }
        break;
      case Kind::kSparseTensor:
        proto.add_sparse_tensors()->Swap(proto.mutable_sparse_tensor());
        proto.clear_sparse_tensor();
        [[fallthrough]];
      case Kind::kSparseTensors:
        for (auto& tensor : Take(proto.mutable_sparse_tensors())) {
          MILL_ASSIGN_OR_RETURN(attribute.sparse_tensors.emplace_back(),
                                ImportSparseTensor(tensor));
        }
        break;
      case Kind::kGraph:
        proto.add_graphs()->Swap(proto.mutable_g());
        proto.clear_g();
        [[fallthrough]];
      case Kind::kGraphs:
        for (auto& graph : Take(proto.mutable_graphs())) {
          attribute.ints.push_back(std::ssize(node.subgraphs()));
          MILL_RETURN_IF_ERROR(ImportGraph(graph, node.AddSubgraph()));
        }
        break;
      case Kind::kType:
        proto.add_type_protos()->Swap(proto.mutable_tp());
        proto.clear_tp();
        [[fallthrough]];
      case Kind::kTypes:
        for (const auto& type : Take(proto.mutable_type_protos())) {
          attribute.types.push_back(TypeFromProto(type));
        }
        break;
      case Kind::kUndefined:
        break;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<StoredTensor> ImportTensor(onnx::TensorProto& proto) {
    const bool external = proto.data_location() == onnx::TensorProto::EXTERNAL;
    absl::StatusOr<StoredTensor> stored = external ? resolve_(proto) : TakeElements(proto);
    if (!stored.ok())
      return InContext(absl::StrCat("tensor '", proto.name(), "'"), stored.status());
    if (external) {
      proto.clear_data_location();
      proto.clear_raw_data();
    }
    proto.clear_external_data();
    proto.clear_dims();
    proto.clear_data_type();
    stored->name = MILL_TAKE_STRING(proto, name);
    stored->metadata = TakeMetadata(proto);
    return stored;
  }

  absl::StatusOr<SparseTensor> ImportSparseTensor(onnx::SparseTensorProto& proto) {
    SparseTensor sparse;
    MILL_ASSIGN_OR_RETURN(sparse.values, ImportTensor(*proto.mutable_values()));
    if (proto.has_indices()) {
      MILL_ASSIGN_OR_RETURN(sparse.indices, ImportTensor(*proto.mutable_indices()));
    }
    sparse.dims.assign(proto.dims().begin(), proto.dims().end());
    if (!CheckedElementCount(sparse.dims)) {
      return ModelError("sparse tensor '", sparse.values.name,
                        "' has negative or overflowing dimensions");
    }
    proto.clear_values();
    proto.clear_indices();
    proto.clear_dims();
    sparse.unmodelled = proto.SerializeAsString();
    return sparse;
  }

  ExternalTensorResolver resolve_;
  std::vector<absl::flat_hash_map<std::string_view, Value*>> scopes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> ModelFromProto(onnx::ModelProto& proto,
                                                      ExternalTensorResolver resolve) {
  if (!proto.has_graph()) return ModelError("it holds no graph");
  auto model = std::make_unique<Model>();
  Importer importer(resolve);
  MILL_RETURN_IF_ERROR(importer.ImportGraph(*proto.mutable_graph(), model->graph()));
  MILL_RETURN_IF_ERROR(SortNodes(model->graph()));
  proto.clear_graph();
  for (auto& function : Take(proto.mutable_functions())) {
    const std::string context = absl::StrCat("function '", function.name(), "'");
    MILL_RETURN_IF_ERROR(
        InContext(context, importer.ImportFunction(function, model->AddFunction())));
  }
  model->ir_version = proto.ir_version();
  proto.clear_ir_version();
  model->opsets = TakeOpsets(proto.mutable_opset_import());
  model->producer_name = MILL_TAKE_STRING(proto, producer_name);
  model->producer_version = MILL_TAKE_STRING(proto, producer_version);
  model->has_training_info = proto.training_info_size() > 0;
  model->metadata = TakeMetadata(proto);
  return model;
}

absl::StatusOr<std::unique_ptr<Model>> ModelFromProto(onnx::ModelProto& proto) {
  return ModelFromProto(proto, [](const onnx::TensorProto&) -> absl::StatusOr<StoredTensor> {
    return ModelError("its data is in an external file; load the model from its path instead");
  });
}

}  // namespace onnxmill::internal
