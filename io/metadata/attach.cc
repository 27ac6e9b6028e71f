// Puts a sidecar's metadata back into its model.

#include <algorithm>
#include <climits>

#include "io/metadata/format.h"
#include "io/metadata/sidecar.h"
#include "io/wire/proto_walk.h"
#include "io/wire/wire.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/hash.h"

namespace onnxmill::internal::io {
namespace {

using sidecar::Field;

template <typename Entry>
using Repeated = google::protobuf::RepeatedPtrField<Entry>;
// Entries with the positions that they had in their list, ascending.
template <typename Entry>
using Placed = std::vector<std::pair<uint64_t, Entry>>;

template <typename Entry>
void Reinsert(Placed<Entry>& returning, Repeated<Entry>& list) {
  if (returning.empty()) return;
  Repeated<Entry> kept;
  kept.Swap(&list);
  auto next = kept.begin();
  for (auto& [position, entry] : returning) {
    while (next != kept.end() && static_cast<uint64_t>(list.size()) < position) {
      list.Add(std::move(*next++));
    }
    list.Add(std::move(entry));
  }
  while (next != kept.end()) list.Add(std::move(*next++));
}

absl::Status Damaged() { return ModelError("it is damaged; remove it to load the model alone"); }

class Attacher {
 public:
  explicit Attacher(const ByteSource& file) : cursor_(file), end_(file.size()) {
    // Reads the number of the first part. Nothing may come before it.
    Contents none;
    status_ = ReadContents(none);
    if (none.doc || !none.properties.empty() || !none.values.empty()) status_.Update(Damaged());
  }

  template <typename Part>
  void operator()(Part& part) {
    if (next_part_ != part_++ || !status_.ok()) return;
    Contents contents;
    status_ = ReadContents(contents);
    if (contents.doc) part.set_doc_string(*std::move(contents.doc));
    if constexpr (requires { part.metadata_props(); }) {
      Reinsert(contents.properties, *part.mutable_metadata_props());
    }
    if constexpr (requires { part.value_info(); }) {
      returning_values_.emplace_back(part.mutable_value_info(), std::move(contents.values));
    }
  }

  // value_info returns last, because the parts were numbered without it.
  absl::Status Finish() {
    MILL_RETURN_IF_ERROR(status_);
    if (next_part_) return Damaged();
    for (auto& [list, values] : returning_values_) Reinsert(values, *list);
    return absl::OkStatus();
  }

 private:
  struct Contents {
    std::optional<std::string> doc;
    Placed<onnx::StringStringEntryProto> properties;
    Placed<onnx::ValueInfoProto> values;
  };

  // Reads up to and including the number of the next part.
  absl::Status ReadContents(Contents& contents) {
    uint64_t position = 0;
    std::string key;
    for (next_part_.reset(); offset_ < end_ && !next_part_;) {
      MILL_ASSIGN_OR_RETURN(const WireField field, cursor_.FieldAt(offset_, end_));
      offset_ = field.end;
      MILL_ASSIGN_OR_RETURN(std::string value, cursor_.ValueOf(field));
      switch (field.number) {
        case Field::kPart:
          next_part_ = field.varint;
          break;
        case Field::kDoc:
          contents.doc = std::move(value);
          break;
        case Field::kPosition:
          position = field.varint;
          break;
        case Field::kKey:
          key = std::move(value);
          break;
        case Field::kValue:
          contents.properties.emplace_back().first = position;
          contents.properties.back().second.set_key(std::exchange(key, {}));
          contents.properties.back().second.set_value(std::move(value));
          break;
        case Field::kValueInfo:
          contents.values.emplace_back().first = position;
          if (value.size() > INT_MAX || !contents.values.back().second.ParseFromString(value)) {
            return Damaged();
          }
          break;
        default:
          return Damaged();
      }
    }
    return absl::OkStatus();
  }

  WireCursor cursor_;
  int64_t offset_ = sizeof(sidecar::Header);
  int64_t end_;
  uint64_t part_ = 0;
  std::optional<uint64_t> next_part_;
  std::vector<std::pair<Repeated<onnx::ValueInfoProto>*, Placed<onnx::ValueInfoProto>>>
      returning_values_;
  absl::Status status_;
};

absl::StatusOr<uint64_t> ChecksumOf(const ByteSource& file) {
  uint64_t checksum = 0;
  std::string block;
  for (int64_t at = sizeof(sidecar::Header); at < file.size(); at += sidecar::kBlockBytes) {
    block.resize(std::min(sidecar::kBlockBytes, file.size() - at));
    MILL_RETURN_IF_ERROR(file.ReadAt(at, std::ssize(block), block.data()));
    checksum = kernels::Hash(block.data(), block.size(), checksum);
  }
  return checksum;
}

}  // namespace

bool LooksLikeSidecar(const ByteSource& file) {
  std::string magic(sidecar::kMagic.size(), '\0');
  return file.size() >= int64_t{sizeof(sidecar::Header)} &&
         file.ReadAt(0, std::ssize(magic), magic.data()).ok() && magic == sidecar::kMagic;
}

absl::StatusOr<std::optional<std::string>> FindSidecarMismatch(const ByteSource& file,
                                                               const SidecarMark& mark,
                                                               onnx::ModelProto& model) {
  sidecar::Header header{};
  if (file.size() < int64_t{sizeof header}) return "it is truncated";
  MILL_RETURN_IF_ERROR(file.ReadAt(0, sizeof header, &header));
  if (std::string_view(header.magic, sizeof header.magic) != sidecar::kMagic) {
    return "it is not a metadata sidecar";
  }
  if (header.version != sidecar::kVersion) {
    return absl::StrCat("it has format version ", header.version, ", which needs a newer onnxmill");
  }
  if (header.checksum != mark.checksum) return "it is stale: it was written for another model";
  if (header.fingerprint != sidecar::Fingerprint(model)) {
    return "it is stale: the model has changed since it was written";
  }
  MILL_ASSIGN_OR_RETURN(const uint64_t checksum, ChecksumOf(file));
  if (checksum != header.checksum) return "it is damaged or truncated";
  return std::nullopt;
}

absl::Status AttachMetadata(const ByteSource& file, onnx::ModelProto& model) {
  Attacher attacher(file);
  ForEachPart(model, attacher);
  return InContext(absl::StrCat("metadata sidecar '", file.name(), "'"), attacher.Finish());
}

}  // namespace onnxmill::internal::io
