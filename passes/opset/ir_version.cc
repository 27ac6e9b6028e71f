#include "passes/opset/ir_version.h"

#include <algorithm>

#include "toolkit/ir/walk.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

// The first IR version with each feature.
constexpr int64_t kSparseInitializers = 6;
constexpr int64_t kFunctions = 8;
constexpr int64_t kOptionalAndSparseTypes = 8;
constexpr int64_t kFunctionDefaults = 9;
constexpr int64_t kFunctionOverloads = 10;

class Needs {
 public:
  explicit Needs(const Model& model) : version_(IrVersionForOpsets(model.opsets)) {
    for (const Graph* graph : AllGraphs(model)) Visit(*graph);
    for (const Function& function : model.functions) {
      Need(std::max(kFunctions, IrVersionForOpsets(function.opsets)));
      if (!function.defaults().attributes().empty()) Need(kFunctionDefaults);
      if (!function.overload.empty()) Need(kFunctionOverloads);
    }
  }

  int64_t version() const { return version_; }

 private:
  void Need(int64_t version) { version_ = std::max(version_, version); }

  void Visit(DataType type) {
    if (type != DataType::kUndefined) Need(FirstIrVersion(type));
  }

  void Visit(const Type& type) {
    Visit(type.element);
    if (type.kind == Type::Kind::kOptional || type.kind == Type::Kind::kSparseTensor)
      Need(kOptionalAndSparseTypes);
    for (const Type& inner : type.inner) Visit(inner);
  }

  void Visit(const Value& value) {
    if (value.declaration()) Visit(value.declaration()->type);
    if (value.sparse_initializer()) Need(kSparseInitializers);
    if (!value.initializer()) return;
    Visit(value.initializer()->tensor.type());
    if (!value.is_input() || value.graph().model().ir_version >= kPlainInitializers)
      Need(kPlainInitializers);
  }

  void Visit(const Graph& graph) {
    for (const Value* value : Prefetched(DefinedValues(graph))) Visit(*value);
    for (int i = 0; i < std::ssize(graph.outputs()); ++i) Visit(graph.output_declaration(i).type);
    for (const Node* node : Prefetched(graph.nodes())) {
      for (const Attribute& attribute : node->attributes()) {
        for (const StoredTensor& stored : attribute.tensors) Visit(stored.tensor.type());
        for (const Type& type : attribute.types) Visit(type);
        if (!attribute.sparse_tensors.empty()) Need(kSparseInitializers);
      }
    }
  }

  int64_t version_;
};

bool SetIrVersion(Model& model, int64_t version) {
  if (version == model.ir_version) return false;
  if (version >= kPlainInitializers) AllowPlainInitializers(model);
  model.ir_version = version;
  return true;
}

}  // namespace

bool AllowPlainInitializers(Model& model) {
  if (model.ir_version >= kPlainInitializers) return false;
  for (Graph* graph : AllGraphs(model.graph())) {
    std::vector<Value*> inputs = graph->inputs();
    std::erase_if(inputs, [](const Value* input) { return input->initializer() != nullptr; });
    graph->SetInputs(std::move(inputs));
  }
  model.ir_version = kPlainInitializers;
  return true;
}

bool RaiseIrVersion(Model& model) {
  return SetIrVersion(model, std::max(model.ir_version, Needs(model).version()));
}

bool SetLowestIrVersion(Model& model) { return SetIrVersion(model, Needs(model).version()); }

}  // namespace onnxmill::internal
