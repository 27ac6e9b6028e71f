#include "io/weights.h"

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "io/read/safetensors.h"
#include "io/wire/sources.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/recipe.h"

namespace onnxmill::internal {

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenBytes(const std::string& path) {
  const std::optional<FileInfo> info = FindFile(path);
  if (!info || !info->is_regular()) return ModelError(path, ": no such file; check the path");
  return io::InputFile::Open(path, io::InputFile::Keep::kIfFew, RealFileSystem());
}

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenNamelessBytes(const std::string& path) {
  return io::InputFile::Open(path, io::InputFile::Keep::kAlways, RealFileSystem());
}

std::shared_ptr<const ByteSource> OwnBytes(std::string bytes) {
  return std::make_shared<io::MemorySource>(std::move(bytes));
}

absl::StatusOr<std::map<std::string, Tensor>> LoadSafetensors(const std::string& path) {
  MILL_ASSIGN_OR_RETURN(const auto file, OpenBytes(path));
  auto tensors = io::ReadSafetensors(file);
  MILL_RETURN_IF_ERROR(InContext(path, tensors.status()));
  return tensors;
}

void AddFilesBehind(const Model& model, std::vector<SourceFile>& files) {
  std::vector<Tensor> pending;
  for (const Graph* graph : AllGraphs(model)) {
    for (const Value* value : graph->initializers()) {
      if (value->initializer()) pending.push_back(value->initializer()->tensor);
    }
    for (const Node* node : Prefetched(graph->nodes())) {
      for (const Attribute& attribute : node->attributes()) {
        for (const StoredTensor& stored : attribute.tensors) pending.push_back(stored.tensor);
      }
    }
  }
  absl::btree_set<FileId> listed;
  for (const SourceFile& file : files) listed.insert(file.info.id);
  absl::flat_hash_set<const Recipe*> seen;
  std::vector<SourceFile> found;
  while (!pending.empty()) {
    const Tensor tensor = std::move(pending.back());
    pending.pop_back();
    if (const Recipe* recipe = tensor.recipe(); recipe && seen.insert(recipe).second) {
      const std::vector<Tensor>& operands = recipe->description().operands;
      pending.insert(pending.end(), operands.begin(), operands.end());
    }
    const auto* file =
        tensor.range() ? dynamic_cast<const io::InputFile*>(tensor.range()->source.get()) : nullptr;
    if (file && file->info().link_count > 0 && listed.insert(file->info().id).second)
      found.push_back({SourceFile::Role::kData, file->real_path(), file->info()});
  }
  files.insert(files.begin(), found.begin(), found.end());
}

}  // namespace onnxmill::internal
