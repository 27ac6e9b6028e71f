// The handles of onnxmill/graph.h and pass.h. The Python classes around them see to it that none
// is used after its pass has returned. Names cross as bytes, since they need not be UTF-8.

#include "nanobind/ndarray.h"
#include "onnxmill/internal/access.h"
#include "python/binding.h"

namespace onnxmill {
namespace {

namespace nb = nanobind;
using internal::Access;
using internal::python::Check;
using internal::python::Take;
using ConstBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Bytes = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Dims = std::vector<int64_t>;
using Shape = std::vector<Dimension>;

nb::bytes AsBytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

void Borrow(Tensor* tensor, int type, Dims dims, const ConstBytes& bytes) {
  new (tensor) Tensor(Take(Tensor::FromMemory(DataType{type}, std::move(dims), bytes.data(),
                                              static_cast<int64_t>(bytes.size()),
                                              std::make_shared<ConstBytes>(bytes))));
}

void BindTensor(nb::module_& module) {
  module.def("type_name", [](int type) { return TypeName(internal::DataType{type}); });
  nb::class_<Tensor>(module, "Tensor")
      .def("__init__", Borrow)
      .def("type", [](const Tensor& it) { return static_cast<int>(it.type()); })
      .def("dims", &Tensor::dims)
      .def("byte_size", &Tensor::byte_size)
      .def("read",
           [](const Tensor& it, const Bytes& out) {
             const nb::gil_scoped_release release;
             Check(it.Read(0, static_cast<int64_t>(out.size()), out.data()));
           })
      .def("transposed",
           [](const Tensor& it, const Dims& order) { return Take(it.Transposed(order)); })
      .def("reshaped", [](const Tensor& it, const Dims& dims) { return Take(it.Reshaped(dims)); })
      .def("cast", [](const Tensor& it, int type) { return Take(it.Cast(DataType{type})); })
      .def("sliced", [](const Tensor& it, int64_t axis, int64_t begin,
                        int64_t end) { return Take(it.Sliced(axis, begin, end)); })
      .def_static("concatenate", [](const std::vector<Tensor>& parts, int64_t axis) {
        return Take(Tensor::Concatenate(parts, axis));
      });
}

template <typename Handle>
nb::class_<Handle> BindHandle(nb::module_& module, const char* name) {
  return nb::class_<Handle>(module, name)
      .def("address", [](Handle it) { return reinterpret_cast<uintptr_t>(Access::Of(it)); })
      .def("name", [](Handle it) { return AsBytes(it.name()); });
}

void BindNodes(nb::module_& module) {
  nb::class_<Size>(module, "Size")
      .def(nb::init<int64_t>())
      .def("constant", &Size::constant)
      .def("text", [](const Size& it) { return AsBytes(it.ToString()); })
      .def("equals", [](const Size& a, const Size& b) { return a == b; })
      .def("plus", [](const Size& a, const Size& b) { return a + b; })
      .def("times", [](const Size& a, const Size& b) { return a * b; });
  BindHandle<Value>(module, "Value")
      .def(nb::init<>())
      .def("producer", &Value::producer)
      .def("users", &Value::users)
      .def("is_output", &Value::is_output)
      .def("weight", &Value::weight);
  BindHandle<Node>(module, "Node")
      .def("op", [](Node it) { return AsBytes(it.op()); })
      .def("inputs", &Node::inputs)
      .def("outputs", &Node::outputs)
      .def("input", &Node::input)
      .def("output", &Node::output)
      .def("attributes", &Node::attributes)
      .def("is_removed", &Node::is_removed);
}

template <typename Facts>
nb::class_<Facts> BindFacts(nb::module_& module, const char* name) {
  return nb::class_<Facts>(module, name)
      .def("type_of",
           [](const Facts& it, Value value) { return static_cast<int>(it.TypeOf(value)); })
      .def("sizes_of", &Facts::SizesOf)
      .def("opset", &Facts::opset)
      .def("target", &Facts::target)
      .def("target_has", &Facts::TargetHas);
}

void BindEdits(nb::module_& module) {
  BindFacts<Graph>(module, "Graph")
      .def("check_edits", [](Graph it) { Check(Access::TakeMisuse(it)); })
      .def("inputs", &Graph::inputs)
      .def("outputs", &Graph::outputs)
      .def("weights", &Graph::weights)
      .def("nodes", &Graph::nodes)
      .def("subgraphs", &Graph::Subgraphs)
      .def("note", &Graph::Note)
      .def("add_input",
           [](Graph it, std::string name, int type, const Shape& shape) {
             return it.AddInput(std::move(name), DataType{type}, shape);
           })
      .def("add_output",
           [](Graph it, std::string name, Value value, int type, const Shape& shape) {
             it.AddOutput(std::move(name), value, DataType{type}, shape);
           })
      .def("add_weight", &Graph::AddWeight)
      .def("add_node", &Graph::AddNode)
      .def("add_subgraph", &Graph::AddSubgraph)
      .def("set_input", &Graph::SetInput)
      .def("set_weight", &Graph::SetWeight)
      .def("set_attribute", &Graph::SetAttribute)
      .def("remove_attribute", &Graph::RemoveAttribute)
      .def("replace", &Graph::Replace)
      .def("rename", nb::overload_cast<Value, std::string>(&Graph::Rename))
      .def("rename", nb::overload_cast<Node, std::string>(&Graph::Rename))
      .def("remove", &Graph::Remove)
      .def("remove_input", &Graph::RemoveInput)
      .def("remove_output", &Graph::RemoveOutput);
  nb::class_<Patch::Operand>(module, "Operand").def(nb::init<Value>());
  BindFacts<Patch>(module, "Patch")
      .def("constant", &Patch::Constant)
      .def("add_node", &Patch::AddNode)
      .def("replace", &Patch::Replace)
      .def("decline", &Patch::Decline);
}

}  // namespace

void internal::python::BindGraph(nb::module_& module) {
  BindTensor(module);
  BindNodes(module);
  BindEdits(module);
}

}  // namespace onnxmill
