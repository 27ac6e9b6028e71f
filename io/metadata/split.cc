// Takes the metadata out of a model.

#include <climits>
#include <cstring>

#include "absl/container/flat_hash_set.h"
#include "io/metadata/format.h"
#include "io/metadata/sidecar.h"
#include "io/wire/proto_walk.h"
#include "io/wire/wire.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/graph.h"
#include "toolkit/kernels/hash.h"

namespace onnxmill::internal::io {
namespace {

using sidecar::Field;

// The bytes after the header, in blocks, so that they are never copied as they grow.
class Body {
 public:
  void AddNumber(Field field, uint64_t number) {
    std::string bytes;
    AppendTag(field, WireType::kVarint, bytes);
    AppendVarint(number, bytes);
    Append(bytes);
  }

  void AddBytes(Field field, std::string_view value) {
    std::string head;
    AppendTag(field, WireType::kBytes, head);
    AppendVarint(value.size(), head);
    Append(head);
    Append(value);
  }

  Sidecar Finish(uint64_t fingerprint) && {
    Sidecar result;
    for (const std::string& block : blocks_) {
      result.checksum = kernels::Hash(block.data(), block.size(), result.checksum);
    }
    sidecar::Header header{{}, sidecar::kVersion, fingerprint, result.checksum};
    std::memcpy(header.magic, sidecar::kMagic.data(), sizeof header.magic);
    result.file.Append(std::string(reinterpret_cast<const char*>(&header), sizeof header));
    for (std::string& block : blocks_) result.file.Append(std::move(block));
    return result;
  }

 private:
  void Append(std::string_view bytes) {
    while (!bytes.empty()) {
      if (blocks_.empty() || std::ssize(blocks_.back()) == sidecar::kBlockBytes) {
        blocks_.emplace_back().reserve(sidecar::kBlockBytes);
      }
      const std::string_view part = bytes.substr(0, sidecar::kBlockBytes - blocks_.back().size());
      blocks_.back().append(part);
      bytes.remove_prefix(part.size());
    }
  }

  std::vector<std::string> blocks_;
};

// Calls `take` with each entry and its position, and frees those for which it returns true.
template <typename Entry, typename Take>
void TakeIf(google::protobuf::RepeatedPtrField<Entry>& entries, Take take) {
  int kept = 0;
  for (int i = 0; i < entries.size(); ++i) {
    if (!take(entries[i], i)) entries.SwapElements(kept++, i);
  }
  entries.DeleteSubrange(kept, entries.size() - kept);
}

class Splitter {
 public:
  // A null `body` drops the metadata.
  Splitter(int64_t largest_kept_property, Body* body)
      : largest_kept_property_(largest_kept_property), body_(body) {}

  bool found_any() const { return announced_ >= 0; }
  const absl::Status& status() const { return status_; }

  template <typename Part>
  void operator()(Part& part) {
    ++part_;
    if constexpr (std::is_same_v<Part, onnx::ModelProto>) {
      for (const auto& function : part.functions()) function_domains_.insert(function.domain());
    }
    if (!part.doc_string().empty()) {
      const std::unique_ptr<std::string> doc(part.release_doc_string());
      if (Announce()) body_->AddBytes(Field::kDoc, *doc);
    }
    if constexpr (requires { part.metadata_props(); }) {
      const int64_t largest = std::is_same_v<Part, onnx::ModelProto> ? largest_kept_property_ : -1;
      TakeProperties(*part.mutable_metadata_props(), largest);
    }
    if constexpr (requires { part.value_info(); }) {
      TakeValueInfo(*part.mutable_value_info(), part.node());
    }
  }

 private:
  template <typename Entry>
  using Repeated = google::protobuf::RepeatedPtrField<Entry>;

  // Notes that the current part has metadata. Returns whether that is to be kept.
  bool Announce() {
    if (body_ && announced_ != part_) body_->AddNumber(Field::kPart, part_);
    announced_ = part_;
    return body_ != nullptr;
  }

  void TakeProperties(Repeated<onnx::StringStringEntryProto>& properties, int64_t largest_kept) {
    TakeIf(properties, [&](const onnx::StringStringEntryProto& entry, int position) {
      if (std::ssize(entry.key()) + std::ssize(entry.value()) <= largest_kept) return false;
      if (!Announce()) return true;
      body_->AddNumber(Field::kPosition, position);
      body_->AddBytes(Field::kKey, entry.key());
      body_->AddBytes(Field::kValue, entry.value());
      return true;
    });
  }

  // What a custom operator gives can't be inferred again, and a runtime may need to be told.
  void TakeValueInfo(Repeated<onnx::ValueInfoProto>& values,
                     const Repeated<onnx::NodeProto>& nodes) {
    if (values.empty()) return;
    absl::flat_hash_set<std::string_view> needed;
    for (const onnx::NodeProto& node : nodes) {
      if (IsStandardDomain(node.domain()) || function_domains_.contains(node.domain())) continue;
      needed.insert(node.output().begin(), node.output().end());
    }
    TakeIf(values, [&](const onnx::ValueInfoProto& value, int position) {
      if (needed.contains(value.name())) return false;
      if (!Announce()) return true;
      if (value.ByteSizeLong() > INT_MAX) {
        status_.Update(ModelError("the value_info of '", value.name(), "' is over 2 GiB by ",
                                  "itself; drop it with --metadata strip"));
        return true;
      }
      body_->AddNumber(Field::kPosition, position);
      body_->AddBytes(Field::kValueInfo, value.SerializeAsString());
      return true;
    });
  }

  int64_t largest_kept_property_;
  Body* body_;
  int64_t part_ = -1;
  int64_t announced_ = -1;
  absl::flat_hash_set<std::string> function_domains_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::optional<Sidecar>> SplitMetadata(onnx::ModelProto& model,
                                                     int64_t largest_kept_property) {
  Body body;
  Splitter splitter(largest_kept_property, &body);
  ForEachPart(model, splitter);
  MILL_RETURN_IF_ERROR(splitter.status());
  if (!splitter.found_any()) return std::nullopt;
  return std::move(body).Finish(sidecar::Fingerprint(model));
}

bool StripMetadata(onnx::ModelProto& model, int64_t largest_kept_property) {
  Splitter splitter(largest_kept_property, nullptr);
  ForEachPart(model, splitter);
  return splitter.found_any();
}

}  // namespace onnxmill::internal::io
