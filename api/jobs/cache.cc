#include "api/jobs/cache.h"

#include <algorithm>

#include "api/options/flags.h"
#include "io/load.h"
#include "toolkit/base/os/program.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/hash.h"

namespace onnxmill::internal {
namespace {

constexpr int kFormatVersion = 1;
constexpr int64_t kBlockBytes = 1 << 20;
// Samples lie two folders deep. The limit also ends a loop of links.
constexpr int kMaxFolderDepth = 3;

// No result depends on these.
constexpr std::string_view kIrrelevantFlags[] = {
    "baseline",     "cache-dir", "filter", "jobs",     "json",    "log-level", "max-memory",
    "memory-limit", "report",    "shard",  "temp-dir", "threads", "timeout",   "update-baseline"};

std::string ToHex(uint64_t hash) { return absl::StrCat(absl::Hex(hash, absl::kZeroPad16)); }
std::string HashText(std::string_view text) {
  return ToHex(kernels::Hash(text.data(), text.size()));
}

absl::StatusOr<std::string> HashFile(const std::string& path) {
  const std::optional<FileInfo> info = FindFile(path);
  if (!info || !info->is_regular()) return IoError(path, ": not a file");
  MILL_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, RealFileSystem().Open(path));
  std::string block(std::min(kBlockBytes, info->size), '\0');
  uint64_t hash = info->size;
  for (int64_t offset = 0; offset < info->size; offset += kBlockBytes) {
    const int64_t count = std::min(kBlockBytes, info->size - offset);
    MILL_RETURN_IF_ERROR(file->ReadAt(offset, count, block.data()));
    hash = kernels::Hash(block.data(), count, hash);
  }
  return ToHex(hash);
}

absl::StatusOr<std::string> HashTree(const std::string& path, int depth = 0) {
  const std::optional<FileInfo> info = FindFile(path);
  if (info && info->is_regular()) return HashFile(path);
  if (!info || !info->is_folder() || depth == kMaxFolderDepth) return "";
  MILL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(path));
  std::string listing;
  for (const std::string& name : names) {
    MILL_ASSIGN_OR_RETURN(const std::string hash, HashTree(JoinPath(path, name), depth + 1));
    absl::StrAppend(&listing, name, "/", hash, "/");
  }
  return HashText(listing);
}

// A path counts by its contents, so that a cache can move between checkouts.
absl::StatusOr<std::string> DescribeSettings(std::vector<Setting> settings) {
  std::ranges::stable_sort(settings, {}, &Setting::first);
  const std::vector<Flag> flags = FlagsOf("optimize");
  std::string text;
  for (auto& [name, value] : settings) {
    if (std::ranges::count(kIrrelevantFlags, name) > 0) continue;
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag != flags.end() && TakesPath(*flag)) {
      MILL_ASSIGN_OR_RETURN(value, HashTree(value));
    }
    absl::StrAppend(&text, name, " ", value.size(), " ", value, "\n");
  }
  return text;
}

bool StillHold(const Json& hashes, const std::string& folder) {
  return hashes.is_object() && std::ranges::all_of(hashes.members(), [&](const auto& member) {
           const std::string& path = member.first;
           const auto now = HashFile(path.starts_with('/') ? path : JoinPath(folder, path));
           return now.ok() && *now == member.second.string();
         });
}

// An entry that is damaged or out of date is as good as none.
Json ReadEntry(const std::string& path, const std::string& model_folder) {
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  absl::StatusOr<Json> entry = text.ok() ? Json::Parse(*text) : text.status();
  const bool is_valid = entry.ok() && (*entry)["version"].integer() == kFormatVersion &&
                        StillHold((*entry)["inputs"], model_folder) &&
                        StillHold((*entry)["outputs"], ".");
  return is_valid ? *std::move(entry) : Json();
}

}  // namespace

bool UsesCache(const Options& options) {
  return !options.check.cache_dir.empty() && !options.customize && options.own_passes.empty() &&
         options.checkpoint.empty() && !options.save.dry_run && options.dump_dir.empty();
}

absl::StatusOr<std::string> ProgramHash() {
  static const auto& hash = *new absl::StatusOr<std::string>(HashFile(ProgramPath()));
  return hash;
}

absl::StatusOr<CacheSlot> FindCacheSlot(std::string_view purpose, const std::string& model,
                                        const Options& options) {
  MILL_ASSIGN_OR_RETURN(const std::string program, ProgramHash());
  MILL_ASSIGN_OR_RETURN(const std::string contents, HashFile(model));
  MILL_ASSIGN_OR_RETURN(const std::string settings, DescribeSettings(options.settings));
  const std::string key = HashText(absl::StrCat(program, contents, HashText(purpose), settings));
  CacheSlot slot{JoinPath(options.check.cache_dir, key + ".json")};
  const Json entry = ReadEntry(slot.path, FolderOf(model));
  slot.result = entry["result"];
  slot.inputs = entry.is_null() ? Json::Object() : entry["inputs"];
  if (!entry.is_null()) return slot;

  MILL_ASSIGN_OR_RETURN(const LoadedModel loaded, LoadModel(model));
  const std::string prefix = JoinPath(FolderOf(model), "");
  for (const SourceFile& file : loaded.files) {
    if (file.role == SourceFile::Role::kModel) continue;
    MILL_ASSIGN_OR_RETURN(const std::string hash, HashFile(file.path));
    slot.inputs.Set(file.path.substr(file.path.starts_with(prefix) ? prefix.size() : 0), hash);
  }
  return slot;
}

absl::Status FillCacheSlot(CacheSlot slot, Json result, const std::vector<SavedFile>& outputs) {
  Json output_hashes = Json::Object();
  for (const SavedFile& file : outputs) {
    MILL_ASSIGN_OR_RETURN(const std::string hash, HashFile(file.path));
    output_hashes.Set(file.path, hash);
  }
  return WriteSmallFile(slot.path, Json::Object()
                                       .Set("version", kFormatVersion)
                                       .Set("inputs", std::move(slot.inputs))
                                       .Set("outputs", std::move(output_hashes))
                                       .Set("result", std::move(result))
                                       .ToString());
}

}  // namespace onnxmill::internal
