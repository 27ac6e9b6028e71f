#pragma once

#include "onnx/onnx_pb.h"
#include "toolkit/ir/type.h"

namespace onnxmill::internal {

// Leaves Type::verbatim empty, which is quicker and enough for types that are not saved.
Type ModelledType(const onnx::TypeProto& proto);
// Loses nothing.
Type TypeFromProto(const onnx::TypeProto& proto);
void TypeToProto(const Type& type, onnx::TypeProto& proto);

}  // namespace onnxmill::internal
