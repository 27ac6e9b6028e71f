#include "io/read/locations.h"

#include "absl/container/btree_set.h"
#include "io/endings.h"
#include "io/metadata/sidecar.h"
#include "io/read/external_data.h"
#include "io/read/foreign_file.h"
#include "io/text/parser.h"
#include "io/wire/proto_walk.h"
#include "io/wire/schema.h"
#include "io/wire/sources.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

using google::protobuf::Descriptor;

// No entry that holds a path is longer.
constexpr int64_t kLongestEntry = 16 << 10;
// Protobuf writes fields in the order of their numbers, and the graph's is 7.
constexpr int kMostFieldsBeforeGraph = 1000;

struct Locations {
  absl::btree_set<std::string> of_data;
  onnx::ModelProto properties;
};

absl::Status Scan(WireCursor& cursor, const WireField& message, const Descriptor* type, int depth,
                  Locations& found) {
  const bool is_tensor = type == onnx::TensorProto::descriptor();
  const int entry_number = is_tensor ? int{onnx::TensorProto::kExternalDataFieldNumber}
                                     : int{onnx::ModelProto::kMetadataPropsFieldNumber};
  for (int64_t position = message.value_start; position < message.end;) {
    MILL_ASSIGN_OR_RETURN(const WireField field, cursor.FieldAt(position, message.end));
    position = field.end;
    if (const Descriptor* inner = TensorBearingType(type, field);
        inner && depth < kMaxMessageDepth) {
      MILL_RETURN_IF_ERROR(Scan(cursor, field, inner, depth + 1, found));
    } else if ((is_tensor || depth == 0) && field.number == entry_number &&
               field.size() <= kLongestEntry) {
      MILL_ASSIGN_OR_RETURN(const std::string bytes, cursor.ValueOf(field));
      onnx::StringStringEntryProto entry;
      if (!entry.ParseFromString(bytes)) continue;
      if (is_tensor && entry.key() == "location") found.of_data.insert(entry.value());
      if (!is_tensor) *found.properties.add_metadata_props() = std::move(entry);
    }
  }
  return absl::OkStatus();
}

absl::Status ScanText(const std::string& path, FileSystem& files, Locations& found) {
  MILL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, files));
  onnx::ModelProto model;
  MILL_RETURN_IF_ERROR(ParseProtoText(text, model));
  ForEach<onnx::TensorProto>(model, [&](const onnx::TensorProto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") found.of_data.insert(entry.value());
    }
  });
  return absl::OkStatus();
}

// Keeps a large file of another kind, whose bytes happen to read as fields, from being read whole.
absl::StatusOr<bool> HasEarlyGraph(WireCursor& cursor, int64_t size) {
  int64_t position = 0;
  for (int count = 0; count < kMostFieldsBeforeGraph && position < size; ++count) {
    MILL_ASSIGN_OR_RETURN(const WireField field, cursor.FieldAt(position, size));
    if (field.number == onnx::ModelProto::kGraphFieldNumber) return field.has_bytes();
    position = field.end;
  }
  return false;
}

absl::Status ScanFile(const std::string& path, FileSystem& files, Locations& found) {
  MILL_ASSIGN_OR_RETURN(const auto file, InputFile::Open(path, InputFile::Keep::kAlways, files));
  MILL_ASSIGN_OR_RETURN(const bool is_binary, StartsAsBinaryModel(*file));
  MILL_ASSIGN_OR_RETURN(const bool is_text, StartsAsTextModel(*file));
  if (is_text || (IsTextPath(path) && !is_binary)) return ScanText(path, files, found);
  WireCursor cursor(*file);
  MILL_ASSIGN_OR_RETURN(const bool has_graph, HasEarlyGraph(cursor, file->size()));
  if (!has_graph && !IsModelPath(path)) return absl::OkStatus();
  return Scan(cursor, {.end = file->size()}, onnx::ModelProto::descriptor(), 0, found);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FilesNamedBy(const std::string& path, FileSystem& files) {
  std::vector<std::string> paths;
  MILL_ASSIGN_OR_RETURN(const auto info, files.Stat(path, FileSystem::Links::kFollow));
  if (!info || !info->is_regular()) return paths;
  Locations found;
  const absl::Status scanned = ScanFile(path, files, found);
  if (absl::IsFailedPrecondition(scanned)) return paths;
  MILL_RETURN_IF_ERROR(scanned);

  const ExternalFiles external(path, /*allow_absent=*/true, files);
  for (const std::string& location : found.of_data) {
    paths.push_back(external.Locate(location).value_or(JoinPath(FolderOf(path), location)));
  }
  if (const std::optional<SidecarMark> mark = TakeSidecarMark(found.properties)) {
    const std::string named = external.Locate(mark->location).value_or("");
    paths.push_back(FindFile(named, files) ? named : path + kSidecarExtension);
  }
  return paths;
}

}  // namespace onnxmill::internal::io
