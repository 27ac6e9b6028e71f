#include "io/read/model_reader.h"

#include <climits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/io/coded_stream.h"
#include "io/wire/schema.h"
#include "io/wire/varint_source.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/opaque_field.h"
#include "toolkit/proto/six_bits.h"
#include "toolkit/proto/tensor_proto.h"

namespace onnxmill::internal::io {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using onnx::TensorProto;

// Protobuf gets runs of fields of about this size. A longer string or message is read on its own.
constexpr int64_t kRunBytes = 1 << 20;
// What the IR keeps serialized has to stay under protobuf's limit.
constexpr size_t kMostUnmodelledBytes = 1 << 30;
// The one entry of external_data in a tensor that was left behind. Its value indexes the payloads.
constexpr std::string_view kPayloadKey = "onnxmill:payload";

bool IsElementField(int number) {
  return HoldsRawBytes(number) || number == TensorProto::kInt32DataFieldNumber ||
         number == TensorProto::kInt64DataFieldNumber ||
         number == TensorProto::kUint64DataFieldNumber;
}

bool HasElements(const TensorProto& proto) {
  return proto.has_raw_data() || !proto.float_data().empty() || !proto.double_data().empty() ||
         !proto.int32_data().empty() || !proto.int64_data().empty() || !proto.uint64_data().empty();
}

bool IsReadApart(const WireField& field, const Message& message) {
  if (!field.has_bytes() || field.size() <= kSmallPayloadBytes) return false;
  if (field.size() <= kRunBytes)
    return TensorBearingType(message.GetDescriptor(), field) != nullptr;
  const FieldDescriptor* known = message.GetDescriptor()->FindFieldByNumber(field.number);
  return known && (known->message_type() || known->cpp_type() == FieldDescriptor::CPPTYPE_STRING);
}

bool MergeWithin(int levels, std::string_view bytes, Message& message) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(levels);
  return message.MergePartialFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

absl::Status TooDeep() {
  return ModelError("its subgraphs or types are nested too deeply: ONNX's readers stop at ",
                    kMaxMessageDepth, " levels of messages, or 31 of subgraphs");
}

absl::Status TooLargeToKeep(std::string_view what, int64_t position) {
  return ModelError(what, " at byte ", position, " is too large to be kept in memory");
}

}  // namespace

ModelReader::ModelReader(std::shared_ptr<const ByteSource> source)
    : source_(std::move(source)), cursor_(*source_) {}

absl::Status ModelReader::Read(onnx::ModelProto& model) {
  return ReadMessage({0, source_->size()}, model, 0);
}

absl::Status ModelReader::ReadMessage(Span span, Message& message, int depth) {
  if (depth > kMaxMessageDepth) return TooDeep();
  WireField payload;
  if (message.GetDescriptor() == TensorProto::descriptor() && !in_training_info_) {
    MILL_ASSIGN_OR_RETURN(payload, FindLargePayload(span));
  }
  Span run = {span.start, span.start};
  while (run.end < span.end) {
    MILL_ASSIGN_OR_RETURN(const WireField field, cursor_.FieldAt(run.end, span.end));
    const bool is_payload = payload.number != 0 && field.start == payload.start;
    const bool apart = is_payload || IsReadApart(field, message);
    if (!apart) run.end = field.end;
    if (!apart && run.end - run.start < kRunBytes) continue;
    MILL_RETURN_IF_ERROR(Merge(run, message, depth));
    if (apart && !is_payload) MILL_RETURN_IF_ERROR(ReadApart(field, message, depth));
    run = {field.end, field.end};
  }
  MILL_RETURN_IF_ERROR(Merge(run, message, depth));
  if (payload.number != 0) {
    MILL_RETURN_IF_ERROR(LeaveBehind(payload, static_cast<TensorProto&>(message)));
  }
  if (span.end - span.start > INT_MAX &&
      message.GetReflection()->GetUnknownFields(message).SpaceUsedExcludingSelfLong() >
          kMostUnmodelledBytes) {
    return TooLargeToKeep("what we don't know of the message", span.start);
  }
  return absl::OkStatus();
}

absl::Status ModelReader::ReadApart(const WireField& field, Message& message, int depth) {
  const FieldDescriptor* known = message.GetDescriptor()->FindFieldByNumber(field.number);
  const google::protobuf::Reflection& access = *message.GetReflection();
  if (!known->message_type()) {
    MILL_ASSIGN_OR_RETURN(std::string value, cursor_.ValueOf(field));
    if (known->is_repeated()) {
      access.AddString(&message, known, std::move(value));
    } else {
      access.SetString(&message, known, std::move(value));
    }
    return absl::OkStatus();
  }
  Message& inner = known->is_repeated() ? *access.AddMessage(&message, known)
                                        : *access.MutableMessage(&message, known);
  if (depth == 0) {
    in_training_info_ = known->message_type() == onnx::TrainingInfoProto::descriptor();
    if (in_training_info_ && field.size() > INT_MAX) {
      return TooLargeToKeep("the training graph", field.start);
    }
  }
  return ReadMessage({field.value_start, field.end}, inner, depth + 1);
}

absl::Status ModelReader::Merge(Span span, Message& message, int depth) {
  if (span.start == span.end) return absl::OkStatus();
  if (span.end - span.start > INT_MAX) return TooLargeToKeep("the field", span.start);
  MILL_ASSIGN_OR_RETURN(const std::string_view bytes,
                        cursor_.View(span.start, span.end - span.start));
  if (MergeWithin(kMaxMessageDepth - depth, bytes, message)) return absl::OkStatus();
  // Protobuf doesn't say why it failed, so see whether it would have gone deeper.
  if (MergeWithin(4 * kMaxMessageDepth, bytes, message)) return TooDeep();
  return ModelError("it is damaged, nested too deeply, or not an ONNX model: bytes ", span.start,
                    " to ", span.end, " are not fields of a ", message.GetDescriptor()->name());
}

// Elements that come in several fields, as they hardly ever do, are left to protobuf.
absl::StatusOr<WireField> ModelReader::FindLargePayload(Span tensor) {
  WireField payload;
  for (int64_t position = tensor.start; position < tensor.end;) {
    MILL_ASSIGN_OR_RETURN(const WireField field, cursor_.FieldAt(position, tensor.end));
    position = field.end;
    if (!IsElementField(field.number)) continue;
    if (field.size() == 0 && field.number != TensorProto::kRawDataFieldNumber) continue;
    if (payload.number != 0 || field.size() <= kSmallPayloadBytes) return WireField();
    payload = field;
  }
  return payload;
}

absl::Status ModelReader::LeaveBehind(const WireField& payload, TensorProto& tensor) {
  // Other readers ignore the raw_data of a tensor that says it is external. Typed ones are a sign
  // of damage, and would go unchecked.
  if (tensor.data_location() == TensorProto::EXTERNAL && !WasLeftBehind(tensor)) {
    if (payload.number == TensorProto::kRawDataFieldNumber) return absl::OkStatus();
    return ModelError("tensor '", tensor.name(), "' is external, but also holds typed elements");
  }
  // A data_location that spells out the default travels as an unknown field, which the IR keeps.
  if (tensor.has_data_location()) {
    tensor.mutable_unknown_fields()->AddVarint(TensorProto::kDataLocationFieldNumber,
                                               TensorProto::DEFAULT);
  }
  tensor.set_data_location(TensorProto::EXTERNAL);
  tensor.clear_external_data();
  onnx::StringStringEntryProto& entry = *tensor.add_external_data();
  entry.set_key(kPayloadKey);
  entry.set_value(absl::StrCat(payloads_.size()));
  payloads_.push_back(payload);
  return absl::OkStatus();
}

bool ModelReader::WasLeftBehind(const TensorProto& proto) {
  return !proto.external_data().empty() && proto.external_data(0).key() == kPayloadKey;
}

absl::StatusOr<StoredTensor> ModelReader::Resolve(const TensorProto& proto) {
  size_t index = 0;
  if (!absl::SimpleAtoi(proto.external_data(0).value(), &index) || index >= payloads_.size() ||
      payloads_[index].number == 0 || HasElements(proto)) {
    return ModelError("its elements are given twice, or in a place that does not exist");
  }
  const WireField payload = std::exchange(payloads_[index], {});
  ++resolved_count_;
  MILL_ASSIGN_OR_RETURN(Dims dims, DimsOf(proto));
  const auto type = static_cast<DataType>(proto.data_type());
  const bool typed = payload.number != TensorProto::kRawDataFieldNumber;
  if (type == DataType::kUndefined) return ModelError("it has no element type");
  ByteRange range = {source_, payload.value_start};
  int64_t size = payload.size();
  const Tensor encoded = Tensor::FromRange(DataType::kUint8, {size}, range, size);
  if (typed && type != DataType::kString && BitWidth(type) == 0) {
    return StoredTensor{.tensor = OpaqueField::Wrap(type, std::move(dims), payload.number, encoded),
                        .typed_fields = true};
  }
  if (type == DataType::kString || (typed && payload.number != TypedFieldOf(type))) {
    return ModelError("its elements are in ",
                      TensorProto::descriptor()->FindFieldByNumber(payload.number)->name(),
                      ", which does not suit the type ", TypeName(type));
  }
  if (!HoldsRawBytes(payload.number)) {
    MILL_ASSIGN_OR_RETURN(const auto decoded, VarintSource::Index(encoded, type));
    range = {decoded, 0};
    if (HasSixBits(type)) {
      if (decoded->size() != ElementCount(dims)) {
        return ModelError("it has ", decoded->size(), " elements, but its shape needs ",
                          ElementCount(dims));
      }
      range.source = std::make_shared<SixBitSource>(decoded);
    }
    size = range.source->size();
  }
  const int64_t needed = PackedBytes(type, ElementCount(dims));
  if (BitWidth(type) != 0 && size != needed) {
    return ModelError("it holds ", size, " bytes, but ", TypeName(type), "[",
                      absl::StrJoin(dims, ","), "] needs ", needed);
  }
  return StoredTensor{.tensor = Tensor::FromRange(type, std::move(dims), std::move(range), size),
                      .typed_fields = typed};
}

absl::Status ModelReader::CheckAllResolved() const {
  if (resolved_count_ == payloads_.size()) return absl::OkStatus();
  const auto stray = std::ranges::find_if(payloads_, [](const auto& it) { return it.number != 0; });
  return ModelError("it is damaged: the elements at byte ", stray->start,
                    " belong to no initializer, and to no attribute of a tensor type");
}

}  // namespace onnxmill::internal::io
