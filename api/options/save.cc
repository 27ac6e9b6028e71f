#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

absl::StatusOr<int64_t> ParsePositiveSize(std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const int64_t bytes, ParseByteSize(text));
  if (bytes == 0) return UsageError("the size must be more than 0");
  return bytes;
}

// "2GiB" is one byte over protobuf's limit, and means that limit.
absl::StatusOr<int64_t> ParseProtoSize(std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const int64_t bytes, ParsePositiveSize(text));
  return bytes == int64_t{1} << 31 ? kDefaultMaxProtoSize : bytes;
}

absl::Status SetVariants(Options& options, std::string_view text) {
  const std::vector<std::string> names(std::begin(kVariantNames), std::end(kVariantNames));
  options.variants.clear();
  for (const std::string& name : ParseList(text)) {
    MILL_ASSIGN_OR_RETURN(const int index, ParseChoiceIndex(name, names));
    const auto variant = static_cast<Variant>(index);
    if (std::ranges::count(options.variants, variant) == 0) options.variants.push_back(variant);
  }
  return options.variants.empty() ? UsageError("the list is empty") : absl::OkStatus();
}

}  // namespace

void AddSaveFlags(FlagTable& table) {
  table.StartGroup("Saving");
  table
      .AddChoice("external-data", "WHEN", "auto (default: when one file won't do), always or never",
                 {"auto", "always", "never"},
                 [](Options& o, int index) { StoreChoice(index, o.save.external_data); })
      .commands.emplace_back("train-artifacts");
  table.Add("max-proto-size", "SIZE", "Ceiling of the .onnx file (default: just under 2GiB)",
            [](Options& o, std::string_view text) {
              return Store(ParseProtoSize(text), o.save.max_proto_size);
            });
  table.Add("shard-size", "SIZE", "Write data files of at most this size",
            [](Options& o, std::string_view text) {
              return Store(ParsePositiveSize(text), o.save.shard_size);
            });
  table.Add("align", "SIZE", "Start every tensor of a data file at a multiple of this",
            [](Options& o, std::string_view text) {
              return Store(ParsePositiveSize(text), o.save.align);
            });
  table.AddChoice("weights-format", "FORMAT", "Of the data files: raw (default) or safetensors",
                  {"raw", "safetensors"},
                  [](Options& o, int index) { StoreChoice(index, o.save.weights_format); });
  table.AddChoice("metadata", "HOW",
                  "auto (default: into OUT.meta if need be), keep, split or strip",
                  {"auto", "keep", "split", "strip"},
                  [](Options& o, int index) { StoreChoice(index, o.save.metadata); });

  table.StartGroup("Saving", {"optimize", "convert"});
  table
      .AddSwitch("dry-run", "List the files and their sizes, but write nothing",
                 [](Options& o) -> bool& { return o.save.dry_run; })
      .commands.emplace_back("train-artifacts");
  table.AddSwitch("share-weights", "Save several models over one data file, in the folder OUT",
                  [](Options& o) -> bool& { return o.share_weights; });
  table.Add("variants", "LIST",
            "Write one model beside OUT for each of fp32, fp16, q8, q4 and q4f16 that is listed",
            SetVariants);
}

}  // namespace onnxmill::internal
