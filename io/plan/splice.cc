#include "io/plan/splice.h"

#include <cstring>
#include <random>

#include "io/wire/schema.h"
#include "io/wire/sources.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

using google::protobuf::Descriptor;

// Tells a placeholder from any real tensor of the same size. It never reaches a file.
uint64_t Secret() {
  static const uint64_t secret = uint64_t{std::random_device()()} << 32 | std::random_device()();
  return secret;
}

// Replaces some of the serialized bytes by `head`, then `payload` if there is one.
struct Edit {
  int64_t start = 0;
  int64_t end = 0;
  std::string head;
  Tensor payload;

  int64_t growth() const {
    return std::ssize(head) + (payload ? payload.byte_size() : 0) - (end - start);
  }
};

class Splicer {
 public:
  Splicer(const ByteSource& source, const std::vector<Payload>& payloads)
      : cursor_(source), payloads_(payloads) {}

  // In the order of the bytes.
  std::vector<Edit>& edits() { return edits_; }

  // Returns by how much the message grows.
  absl::StatusOr<int64_t> Visit(const WireField& message, const Descriptor* type) {
    int64_t growth = 0;
    for (int64_t position = message.value_start; position < message.end;) {
      MILL_ASSIGN_OR_RETURN(const WireField field, cursor_.FieldAt(position, message.end));
      position = field.end;
      if (field.size() < kPlaceholderBytes) continue;
      const Descriptor* inner = TensorBearingType(type, field);
      const bool is_raw_data = type == onnx::TensorProto::descriptor() &&
                               field.number == onnx::TensorProto::kRawDataFieldNumber;
      if (!inner && !is_raw_data) continue;
      MILL_ASSIGN_OR_RETURN(const int64_t more, inner ? Resize(field, inner) : Fill(field));
      growth += more;
    }
    return growth;
  }

 private:
  absl::StatusOr<int64_t> Resize(const WireField& field, const Descriptor* type) {
    const size_t own = edits_.size();
    edits_.push_back({field.tag_end, field.value_start});
    MILL_ASSIGN_OR_RETURN(const int64_t growth, Visit(field, type));
    if (edits_.size() == own + 1) {
      edits_.pop_back();
      return 0;
    }
    AppendVarint(field.size() + growth, edits_[own].head);
    return growth + edits_[own].growth();
  }

  absl::StatusOr<int64_t> Fill(const WireField& field) {
    if (field.size() != kPlaceholderBytes) return 0;
    MILL_ASSIGN_OR_RETURN(const std::string_view bytes,
                          cursor_.View(field.value_start, kPlaceholderBytes));
    uint64_t words[2];
    std::memcpy(words, bytes.data(), sizeof words);
    if (words[0] != Secret()) return 0;
    const Payload& payload = payloads_.at(words[1]);
    Edit& edit = edits_.emplace_back(Edit{field.start, field.end, "", payload.bytes});
    AppendTag(payload.field_number, WireType::kBytes, edit.head);
    AppendVarint(payload.bytes.byte_size(), edit.head);
    return edit.growth();
  }

  WireCursor cursor_;
  const std::vector<Payload>& payloads_;
  std::vector<Edit> edits_;
};

}  // namespace

std::string Placeholder(size_t payload_index) {
  const uint64_t words[] = {Secret(), payload_index};
  static_assert(sizeof words == kPlaceholderBytes);
  return {reinterpret_cast<const char*>(words), sizeof words};
}

absl::StatusOr<FilePlan> Splice(std::string serialized_model,
                                const std::vector<Payload>& payloads) {
  const auto source = std::make_shared<MemorySource>(std::move(serialized_model));
  Splicer splicer(*source, payloads);
  MILL_RETURN_IF_ERROR(
      splicer.Visit({.end = source->size()}, onnx::ModelProto::descriptor()).status());
  FilePlan file;
  std::string literal;
  int64_t copied = 0;
  const auto copy_up_to = [&](int64_t end) {
    literal.resize(literal.size() + (end - copied));
    return source->ReadAt(copied, end - copied, literal.data() + literal.size() - (end - copied));
  };
  for (Edit& edit : splicer.edits()) {
    MILL_RETURN_IF_ERROR(copy_up_to(edit.start));
    copied = edit.end;
    literal += edit.head;
    if (!edit.payload) continue;
    file.Append(std::exchange(literal, {}));
    file.Append(std::move(edit.payload));
  }
  file.Append(ByteRange{source, copied}, source->size() - copied);
  return file;
}

}  // namespace onnxmill::internal::io
