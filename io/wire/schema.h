#pragma once

#include <cstdint>

#include "io/wire/wire.h"
#include "onnx/onnx_pb.h"
#include "toolkit/tensor/data_type.h"

// What walking a model's bytes takes to know about ONNX's messages.
namespace onnxmill::internal::io {

// Protobuf's own limit, and so that of every other reader. A subgraph takes three levels.
inline constexpr int kMaxMessageDepth = 100;
// Elements of up to this size are kept in memory; larger ones stay in their file.
inline constexpr int64_t kSmallPayloadBytes = 256;

// The type of the message in `field` of a `parent`, if that is a tensor or may hold one; else null.
const google::protobuf::Descriptor* TensorBearingType(const google::protobuf::Descriptor* parent,
                                                      const WireField& field);

// The number of the typed field of TensorProto that elements of `type` go in.
int TypedFieldOf(DataType type);
// Whether that field of TensorProto holds the same bytes as raw_data would.
bool HoldsRawBytes(int field_number);

}  // namespace onnxmill::internal::io
