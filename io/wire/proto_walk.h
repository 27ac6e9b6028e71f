#pragma once

#include "onnx/onnx_pb.h"

// ForEachPart calls `visit` with a part of a model and then with each part in it: graphs,
// functions, declarations of values, nodes, attributes and tensors. Training graphs are left out.
// The sidecar numbers parts in this order, so the order can't change.
namespace onnxmill::internal::io {

template <typename Visit>
void ForEachPart(onnx::GraphProto& graph, Visit&& visit);

template <typename Visit>
void ForEachPart(onnx::SparseTensorProto& sparse, Visit&& visit) {
  if (sparse.has_values()) visit(*sparse.mutable_values());
  if (sparse.has_indices()) visit(*sparse.mutable_indices());
}

template <typename Visit>
void ForEachPart(onnx::AttributeProto& attribute, Visit&& visit) {
  visit(attribute);
  if (attribute.has_t()) visit(*attribute.mutable_t());
  for (auto& tensor : *attribute.mutable_tensors()) visit(tensor);
  if (attribute.has_sparse_tensor()) ForEachPart(*attribute.mutable_sparse_tensor(), visit);
  for (auto& sparse : *attribute.mutable_sparse_tensors()) ForEachPart(sparse, visit);
  if (attribute.has_g()) ForEachPart(*attribute.mutable_g(), visit);
  for (auto& graph : *attribute.mutable_graphs()) ForEachPart(graph, visit);
}

template <typename Visit>
void ForEachPart(onnx::NodeProto& node, Visit&& visit) {
  visit(node);
  for (auto& attribute : *node.mutable_attribute()) ForEachPart(attribute, visit);
}

template <typename Visit>
void ForEachPart(onnx::GraphProto& graph, Visit&& visit) {
  visit(graph);
  for (auto& value : *graph.mutable_input()) visit(value);
  for (auto& value : *graph.mutable_output()) visit(value);
  for (auto& value : *graph.mutable_value_info()) visit(value);
  for (auto& tensor : *graph.mutable_initializer()) visit(tensor);
  for (auto& sparse : *graph.mutable_sparse_initializer()) ForEachPart(sparse, visit);
  for (auto& node : *graph.mutable_node()) ForEachPart(node, visit);
}

template <typename Visit>
void ForEachPart(onnx::ModelProto& model, Visit&& visit) {
  visit(model);
  if (model.has_graph()) ForEachPart(*model.mutable_graph(), visit);
  for (auto& function : *model.mutable_functions()) {
    visit(function);
    for (auto& value : *function.mutable_value_info()) visit(value);
    for (auto& attribute : *function.mutable_attribute_proto()) ForEachPart(attribute, visit);
    for (auto& node : *function.mutable_node()) ForEachPart(node, visit);
  }
}

// Visits the parts of one type alone.
template <typename Part, typename Whole, typename Visit>
void ForEach(Whole& whole, Visit visit) {
  ForEachPart(whole, [&]<typename Found>(Found& part) {
    if constexpr (std::is_same_v<Found, Part>) visit(part);
  });
}

}  // namespace onnxmill::internal::io
