#include "io/text/printer.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "io/text/escapes.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/data_type.h"

namespace onnxmill::internal::io {
namespace {

using onnx::AttributeProto;
using onnx::TypeProto;

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string Name(std::string_view name) {
  return IsBareName(name) ? std::string(name) : Quoted(name);
}

std::string Domain(std::string_view domain) {
  for (const std::string_view part : absl::StrSplit(domain, '.')) {
    if (EscapeName(part) != part) return EscapeName(domain);
  }
  return std::string(domain);
}

bool IsKnown(int element_type) {
  return TypeName(static_cast<DataType>(element_type)) != "undefined";
}

bool IsSpellable(const TypeProto& type) {
  switch (type.value_case()) {
    case TypeProto::kTensorType:
      return IsKnown(type.tensor_type().elem_type());
    case TypeProto::kSparseTensorType:
      return IsKnown(type.sparse_tensor_type().elem_type());
    case TypeProto::kSequenceType:
      return IsSpellable(type.sequence_type().elem_type());
    case TypeProto::kOptionalType:
      return IsSpellable(type.optional_type().elem_type());
    case TypeProto::kMapType:
      return IsKnown(type.map_type().key_type()) && IsSpellable(type.map_type().value_type());
    case TypeProto::kOpaqueType:
      return true;
    default:
      return false;
  }
}

class Printer {
 public:
  PrintedModel Print(const onnx::ModelProto& model) && {
    Put("<\n  ir_version: ", model.ir_version(), ",\n  opset_import: ");
    PutOpsets(model.opset_import());
    PutHeaderField("producer_name", model.producer_name());
    PutHeaderField("producer_version", model.producer_version());
    PutHeaderField("domain", model.domain());
    if (model.has_model_version()) Put(",\n  model_version: ", model.model_version());
    PutHeaderField("doc_string", model.doc_string());
    if (!model.metadata_props().empty()) {
      Put(",\n  metadata_props: ");
      PutEntries(model.metadata_props());
    }
    Put("\n>\n");
    if (!model.training_info().empty()) Omit("training graphs");
    Put(Name(model.graph().name()));
    PutGraph(model.graph());
    for (const onnx::FunctionProto& function : model.functions()) PutFunction(function);
    Put("\n");
    return std::move(result_);
  }

 private:
  template <typename Entry>
  using Repeated = google::protobuf::RepeatedPtrField<Entry>;

  template <typename... Parts>
  void Put(const Parts&... parts) {
    absl::StrAppend(&result_.text, parts...);
  }

  void NewLine() { result_.text.append("\n").append(2 * depth_, ' '); }

  template <typename Entries, typename PutEntry>
  void PutEach(const Entries& entries, PutEntry put_entry) {
    std::string_view separator;
    for (const auto& entry : entries) {
      Put(std::exchange(separator, ", "));
      put_entry(entry);
    }
  }

  void Omit(const std::string& what) {
    result_.completeness.Update(
        ModelError("ONNX's text syntax can't express ", what, "; save the model as .onnx"));
    Put("# left out: ", absl::StrReplaceAll(what, {{"\n", " "}}));
    NewLine();
  }

  template <typename Part>
  void NoteMetadata(const Part& part) {
    result_.dropped_metadata |= !part.doc_string().empty() || !part.metadata_props().empty();
  }

  void PutHeaderField(std::string_view key, const std::string& value) {
    if (!value.empty()) Put(",\n  ", key, ": ", Quoted(value));
  }

  void PutOpsets(const Repeated<onnx::OperatorSetIdProto>& opsets) {
    Put("[");
    PutEach(opsets,
            [&](const auto& opset) { Put(Quoted(opset.domain()), " : ", opset.version()); });
    Put("]");
  }

  void PutEntries(const Repeated<onnx::StringStringEntryProto>& entries) {
    Put("[");
    PutEach(entries, [&](const auto& it) { Put(Quoted(it.key()), " : ", Quoted(it.value())); });
    Put("]");
  }

  void PutNames(const Repeated<std::string>& names) {
    PutEach(names, [&](const std::string& name) { Put(Name(name)); });
  }

  template <typename TensorType>
  void PutTensorType(const TensorType& type) {
    Put(TypeName(static_cast<DataType>(type.elem_type())));
    if (type.has_shape() && type.shape().dim().empty()) return;
    Put("[");
    PutEach(type.shape().dim(), [&](const onnx::TensorShapeProto::Dimension& dim) {
      if (dim.has_dim_value()) return Put(dim.dim_value());
      Put(dim.has_dim_param() ? Name(dim.dim_param()) : "?");
    });
    Put("]");
  }

  void PutType(const TypeProto& type) {
    if (type.has_tensor_type()) return PutTensorType(type.tensor_type());
    if (type.has_sparse_tensor_type()) {
      Put("sparse_tensor(");
      PutTensorType(type.sparse_tensor_type());
    } else if (type.has_opaque_type()) {
      Put("opaque(", Quoted(type.opaque_type().domain()), ", ", Quoted(type.opaque_type().name()));
    } else if (type.has_map_type()) {
      Put("map(", TypeName(static_cast<DataType>(type.map_type().key_type())), ", ");
      PutType(type.map_type().value_type());
    } else {
      Put(type.has_sequence_type() ? "seq(" : "optional(");
      PutType(type.has_sequence_type() ? type.sequence_type().elem_type()
                                       : type.optional_type().elem_type());
    }
    Put(")");
  }

  void PutValue(const onnx::ValueInfoProto& value) {
    NoteMetadata(value);
    const TypeProto& type = value.type();
    const bool says_nothing = type.value_case() == TypeProto::VALUE_NOT_SET ||
                              (type.has_tensor_type() && type.tensor_type().elem_type() == 0);
    if (IsSpellable(type)) {
      PutType(type);
      Put(" ");
    } else if (!says_nothing) {
      Omit(absl::StrCat("the type of '", value.name(), "'"));
    }
    Put(Name(value.name()));
  }

  void PutTensor(const onnx::TensorProto& tensor, const std::string& name) {
    NoteMetadata(tensor);
    if (!IsKnown(tensor.data_type())) Omit(absl::StrCat("the type of '", tensor.name(), "'"));
    Put(TypeName(static_cast<DataType>(tensor.data_type())));
    if (!tensor.dims().empty()) Put("[", absl::StrJoin(tensor.dims(), ", "), "]");
    const bool external = tensor.data_location() == onnx::TensorProto::EXTERNAL;
    if (!name.empty()) Put(" ", name);
    Put(!name.empty() || external ? " = " : " ");
    if (external) return PutEntries(tensor.external_data());
    const auto put_float = [&](auto value) { Put(FloatLiteral(value)); };
    const auto put_integer = [&](auto value) { Put(value); };
    Put("{");
    PutEach(tensor.float_data(), put_float);
    PutEach(tensor.double_data(), put_float);
    PutEach(tensor.int32_data(), put_integer);
    PutEach(tensor.int64_data(), put_integer);
    PutEach(tensor.uint64_data(), put_integer);
    PutEach(tensor.string_data(), [&](const std::string& value) { Put(Quoted(value)); });
    Put("}");
  }

  void PutAttribute(const AttributeProto& attribute) {
    const auto kind = attribute.type();
    const bool is_list = kind >= AttributeProto::FLOATS && kind <= AttributeProto::STRINGS;
    const bool is_empty_list =
        is_list && attribute.floats_size() + attribute.ints_size() + attribute.strings_size() == 0;
    const bool is_reference = !attribute.ref_attr_name().empty();
    Put(EscapeName(attribute.name()));
    if ((is_reference || is_empty_list) && kind != AttributeProto::UNDEFINED) {
      Put(": ", absl::AsciiStrToLower(AttributeProto::AttributeType_Name(kind)));
    }
    Put(" = ");
    if (is_reference) return Put("@", Name(attribute.ref_attr_name()));
    if (!is_list) return PutSingleValue(attribute);
    Put("[");
    PutEach(attribute.floats(), [&](float value) { Put(FloatLiteral(value)); });
    PutEach(attribute.ints(), [&](int64_t value) { Put(value); });
    PutEach(attribute.strings(), [&](const std::string& value) { Put(Quoted(value)); });
    Put("]");
  }

  void PutSingleValue(const AttributeProto& attribute) {
    if (attribute.has_f()) return Put(FloatLiteral(attribute.f()));
    if (attribute.has_i()) return Put(attribute.i());
    if (attribute.has_s()) return Put(Quoted(attribute.s()));
    if (attribute.has_t()) {
      const std::string& name = attribute.t().name();
      return PutTensor(attribute.t(), name.empty() ? "" : EscapeName(name));
    }
    if (attribute.has_g()) {
      Put(EscapeName(attribute.g().name()));
      return PutGraph(attribute.g());
    }
    if (attribute.has_tp() && IsSpellable(attribute.tp())) return PutType(attribute.tp());
    Omit(absl::StrCat("the attribute '", attribute.name(), "' of type ",
                      AttributeProto::AttributeType_Name(attribute.type())));
  }

  void PutNode(const onnx::NodeProto& node) {
    NoteMetadata(node);
    if (!node.name().empty()) Put("[", Name(node.name()), "] ");
    PutNames(node.output());
    Put(" = ");
    if (!node.domain().empty()) Put(Domain(node.domain()), ".");
    Put(EscapeName(node.op_type()));
    if (!node.overload().empty()) Put(":", EscapeName(node.overload()));
    if (!node.attribute().empty()) {
      Put(" <");
      PutEach(node.attribute(), [&](const AttributeProto& attribute) { PutAttribute(attribute); });
      Put(">");
    }
    Put(" (");
    PutNames(node.input());
    Put(")");
  }

  void PutBody(const Repeated<onnx::TensorProto>& initializers,
               const Repeated<onnx::ValueInfoProto>& values,
               const Repeated<onnx::NodeProto>& nodes) {
    ++depth_;
    std::string_view separator = " <";
    const auto start_entry = [&] {
      Put(std::exchange(separator, ","));
      NewLine();
    };
    for (const onnx::TensorProto& tensor : initializers) {
      start_entry();
      PutTensor(tensor, Name(tensor.name()));
    }
    for (const onnx::ValueInfoProto& value : values) {
      start_entry();
      PutValue(value);
    }
    if (separator == ",") Put("\n", std::string(2 * (depth_ - 1), ' '), ">");
    Put(" {");
    for (const onnx::NodeProto& node : nodes) {
      NewLine();
      PutNode(node);
    }
    --depth_;
    NewLine();
    Put("}");
  }

  void PutGraph(const onnx::GraphProto& graph) {
    NoteMetadata(graph);
    const auto put_value = [&](const onnx::ValueInfoProto& value) { PutValue(value); };
    Put(" (");
    PutEach(graph.input(), put_value);
    Put(") => (");
    PutEach(graph.output(), put_value);
    Put(")");
    for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer()) {
      Omit(absl::StrCat("the sparse initializer '", sparse.values().name(), "'"));
    }
    PutBody(graph.initializer(), graph.value_info(), graph.node());
  }

  void PutFunction(const onnx::FunctionProto& function) {
    result_.dropped_metadata |= !function.metadata_props().empty();
    Put("\n\n<\n  opset_import: ");
    PutOpsets(function.opset_import());
    PutHeaderField("domain", function.domain());
    PutHeaderField("overload", function.overload());
    PutHeaderField("doc_string", function.doc_string());
    Put("\n>\n", Name(function.name()));
    if (!function.attribute().empty() || !function.attribute_proto().empty()) {
      Put(" <");
      PutNames(function.attribute());
      if (!function.attribute().empty() && !function.attribute_proto().empty()) Put(", ");
      PutEach(function.attribute_proto(), [&](const AttributeProto& it) { PutAttribute(it); });
      Put(">");
    }
    Put(" (");
    PutNames(function.input());
    Put(") => (");
    PutNames(function.output());
    Put(")");
    PutBody({}, function.value_info(), function.node());
  }

  PrintedModel result_;
  int depth_ = 0;
};

}  // namespace

PrintedModel PrintProtoText(const onnx::ModelProto& model) { return Printer().Print(model); }

}  // namespace onnxmill::internal::io
