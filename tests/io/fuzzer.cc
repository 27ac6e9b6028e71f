// Feeds damaged models and sidecars to the loader, and saves whatever loads. Usage:
//
//   fuzzer SEED COUNT      that many inputs, the same in every run
//   fuzzer SEED SECONDSs   for that long
//
// Built with -fsanitize-coverage=trace-pc, it keeps the inputs that reach new code.

#include <chrono>
#include <cstdio>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "io/footprint.h"
#include "io/load.h"
#include "io/metadata/format.h"
#include "io/metadata/sidecar.h"
#include "io/save.h"
#include "io/temporary_folder.h"
#include "io/text.h"
#include "tests/io/memory_file_system.h"
#include "tests/io/mutator.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/hash.h"
#include "toolkit/proto/from_proto.h"
#include "toolkit/proto/to_proto.h"

namespace {

constexpr size_t kEdgeSlots = 1 << 20;
bool edge_was_seen[kEdgeSlots];
int64_t edge_count = 0;
uintptr_t previous_block = 0;

}  // namespace

extern "C" [[gnu::no_sanitize("address", "undefined")]] void __sanitizer_cov_trace_pc() {
  const auto block = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  bool& seen = edge_was_seen[(block ^ previous_block) % kEdgeSlots];
  edge_count += seen ? 0 : 1;
  seen = true;
  previous_block = block >> 1;
}

namespace onnxmill::internal {
namespace {

constexpr size_t kLargestInput = 128 << 10;
constexpr char kSamples[] = "testdata/formats/";

// Under the names of the sample that has all three files.
struct Input {
  std::string model;
  std::string data;
  std::string sidecar;
  bool is_text = false;
};

// Makes the checksums right again, so that a damaged sidecar is read and not just ignored.
void Reseal(Input& input) {
  io::sidecar::Header header{};
  std::memcpy(&header, input.sidecar.data(), sizeof header);
  const std::string before = absl::StrCat(absl::Hex(header.checksum, absl::kZeroPad16), ":");
  header.checksum =
      kernels::Hash(input.sidecar.data() + sizeof header, input.sidecar.size() - sizeof header);
  std::memcpy(input.sidecar.data(), &header, sizeof header);
  if (const size_t at = input.model.find(before); at != std::string::npos) {
    input.model.replace(at, 16, absl::StrCat(absl::Hex(header.checksum, absl::kZeroPad16)));
  }
}

void Mutate(Input& input, Mutator& mutator) {
  constexpr size_t kHeaderBytes = sizeof(io::sidecar::Header);
  if (input.is_text) return mutator.MutateBytes(input.model);
  const size_t choice = input.sidecar.size() > kHeaderBytes ? mutator.Below(16) : 16;
  if (choice == 0) return mutator.MutateBytes(mutator.Below(2) == 0 ? input.sidecar : input.data);
  if (choice > 8) return mutator.MutateMessage(input.model);
  std::string body = input.sidecar.substr(kHeaderBytes);
  mutator.MutateMessage(body);
  input.sidecar.replace(kHeaderBytes, std::string::npos, body);
  Reseal(input);
}

// With every tensor as raw_data, since a data file does not keep the encoding.
absl::StatusOr<std::string> Canonical(const Model& model) {
  onnx::ModelProto proto;
  const auto put = [](const TensorSite& site, onnx::TensorProto& it) -> absl::Status {
    const Tensor& tensor = site.stored.tensor;
    it.Clear();
    it.set_name(absl::StrCat(site.stored.name, Describe(tensor), site.stored.metadata.doc));
    if (tensor.strings())
      it.mutable_string_data()->Assign(tensor.strings()->begin(), tensor.strings()->end());
    if (tensor.strings()) return absl::OkStatus();
    MILL_ASSIGN_OR_RETURN(*it.mutable_raw_data(), tensor.ReadAll());
    return absl::OkStatus();
  };
  MILL_RETURN_IF_ERROR(ModelToProto(model, put, proto));
  io::TakeSidecarMark(proto);
  return proto.SerializeAsString();
}

absl::Status ExpectSame(const Model& a, const Model& b, std::string_view otherwise) {
  MILL_ASSIGN_OR_RETURN(const std::string first, Canonical(a));
  MILL_ASSIGN_OR_RETURN(const std::string second, Canonical(b));
  return first == second ? absl::OkStatus() : InternalError(otherwise);
}

absl::Status CompareWithProtobuf(const Input& input, const LoadedModel& loaded) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(input.model)) return InternalError("only protobuf refuses it");
  const auto model = ModelFromProto(proto);
  if (!model.ok() || loaded.files.size() > 1) return absl::OkStatus();
  // The loader completes the imports.
  (*model)->opsets = loaded.model->opsets;
  return ExpectSame(**model, *loaded.model, "protobuf reads another model");
}

absl::Status SaveAndReload(const LoadedModel& loaded, MemoryFileSystem& files, Mutator& mutator) {
  static Resources resources({.threads = 1});
  const SaveOptions options{
      .external_data = mutator.Below(3) == 0 ? ExternalData::kAlways : ExternalData::kAuto,
      .max_proto_size = mutator.Below(2) == 0 ? kDefaultMaxProtoSize
                                              : static_cast<int64_t>(1 + mutator.Below(20000)),
      .weights_format = mutator.Below(8) == 0 ? WeightsFormat::kSafetensors : WeightsFormat::kRaw,
      .metadata = mutator.Below(3) == 0 ? MetadataMode::kSplit : MetadataMode::kAuto,
      .inputs = loaded.files,
      .file_system = &files};
  const std::string path = mutator.Below(2) == 0 ? "/out/model.onnx" : "/in/version_1.onnx";
  // The saver rightly refuses to replace a data file, which a mutant may make of the model itself.
  if (std::ranges::count(loaded.files, path, &SourceFile::path) > 1) return absl::OkStatus();
  const auto saved = SaveModel(*loaded.model, path, options, resources);
  if (absl::IsFailedPrecondition(saved.status())) return absl::OkStatus();
  MILL_RETURN_IF_ERROR(saved.status());
  MILL_ASSIGN_OR_RETURN(const LoadedModel again, LoadModel(path, {.file_system = &files}));
  return ExpectSame(*loaded.model, *again.model, "the saved model differs");
}

// An error is a finding; refusing the input is not.
absl::StatusOr<bool> Loads(const Input& input, Mutator& mutator) {
  MemoryFileSystem files;
  const std::string path = input.is_text ? "/in/version_1.onnxtxt" : "/in/version_1.onnx";
  files.Put(path, input.model);
  if (!input.data.empty()) files.Put(path + ".data", input.data);
  if (!input.sidecar.empty()) files.Put(path + ".meta", input.sidecar);
  const auto loaded =
      LoadModel(path, {.allow_absent_data = mutator.Below(4) == 0, .file_system = &files});
  if (absl::IsFailedPrecondition(loaded.status())) return false;
  MILL_RETURN_IF_ERROR(loaded.status());
  MeasureFootprint(*loaded->model).IgnoreError();
  if (!loaded->absent_files.empty()) return true;
  if (!input.is_text) MILL_RETURN_IF_ERROR(CompareWithProtobuf(input, *loaded));
  if (const auto text = ModelToText(*loaded->model, mutator.Below(8) == 0); !text.ok()) {
    if (!absl::IsFailedPrecondition(text.status())) return text.status();
  }
  MILL_RETURN_IF_ERROR(SaveAndReload(*loaded, files, mutator));
  return true;
}

absl::StatusOr<std::vector<Input>> ReadSeeds() {
  const auto read = [](const char* name) { return ReadSmallFile(absl::StrCat(kSamples, name)); };
  std::vector<Input> seeds(4);
  MILL_ASSIGN_OR_RETURN(seeds[0].model, read("every_place.onnx"));
  seeds[1] = seeds[0];
  MILL_ASSIGN_OR_RETURN(seeds[2].model, read("version_1.onnx"));
  MILL_ASSIGN_OR_RETURN(seeds[2].data, read("version_1.onnx.data"));
  MILL_ASSIGN_OR_RETURN(seeds[2].sidecar, read("version_1.onnx.meta"));
  MILL_ASSIGN_OR_RETURN(seeds[3].model, read("escapes.onnxtxt"));
  seeds[3].is_text = true;
  return seeds;
}

absl::Status Fuzz(uint64_t seed, int64_t amount, bool in_seconds) {
  MILL_ASSIGN_OR_RETURN(std::vector<Input> corpus, ReadSeeds());
  Mutator mutator(seed);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(amount);
  int64_t count = 0;
  int64_t loaded = 0;
  for (; in_seconds ? std::chrono::steady_clock::now() < deadline : count < amount; ++count) {
    Input input = corpus[mutator.Below(corpus.size())];
    for (size_t edits = 1 + mutator.Below(2) * mutator.Below(4); edits > 0; --edits) {
      Mutate(input, mutator);
    }
    if (input.model.size() + input.sidecar.size() > kLargestInput) continue;
    const int64_t edges_before = edge_count;
    const absl::StatusOr<bool> loads = Loads(input, mutator);
    if (!loads.ok()) {
      MILL_ASSIGN_OR_RETURN(auto folder, TemporaryFolder::Make());
      const std::string path = JoinPath(FolderOf(folder->path()), "onnxmill-finding.onnx");
      MILL_RETURN_IF_ERROR(WriteSmallFile(path, input.model));
      return InContext(absl::StrCat("input ", count, ", kept as ", path), loads.status());
    }
    loaded += *loads ? 1 : 0;
    // Those that are refused are kept less often, or they would crowd out the rest.
    if (edge_count > edges_before && (*loads || mutator.Below(4) == 0))
      corpus.push_back(std::move(input));
  }
  std::puts(absl::StrCat(count, " inputs, of which ", loaded, " loaded; ", edge_count, " edges, ",
                         corpus.size(), " in the corpus")
                .c_str());
  return loaded > count / 20 ? absl::OkStatus()
                             : InternalError("too few inputs get past the reader");
}

}  // namespace
}  // namespace onnxmill::internal

int main(int argc, char** argv) {
  std::string_view amount_text = argc == 3 ? argv[2] : "";
  const bool in_seconds = absl::ConsumeSuffix(&amount_text, "s");
  uint64_t seed = 0;
  int64_t amount = 0;
  const absl::Status status =
      absl::SimpleAtoi(amount_text, &amount) && absl::SimpleAtoi(argv[1], &seed)
          ? onnxmill::internal::Fuzz(seed, amount, in_seconds)
          : onnxmill::internal::UsageError("usage: fuzzer SEED COUNT|SECONDSs");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
