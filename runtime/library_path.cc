#include "runtime/library_path.h"

#include <dlfcn.h>
#include <link.h>

#include <vector>

#include "io/file_system.h"

namespace onnxmill::internal {
namespace {

// Under this name it can't be mistaken for another copy on the run path.
constexpr char kBundledLibrary[] = "libonnxruntime-onnxmill.so.1";
// For a workspace that supplies its own build.
constexpr char kUsualLibrary[] = "libonnxruntime.so.1";

// The folders in which a dlopen from this binary would look, in order.
std::vector<std::string> SearchPath() {
  Dl_info unused;
  void* binary = nullptr;
  Dl_serinfo size;
  if (dladdr1(kBundledLibrary, &unused, &binary, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(binary, RTLD_DI_SERINFOSIZE, &size) != 0)
    return {};
  // The list and its strings follow the first element.
  std::vector<Dl_serinfo> storage(size.dls_size / sizeof size + 1, size);
  if (dlinfo(binary, RTLD_DI_SERINFO, storage.data()) != 0) return {};
  const Dl_serpath* entries = storage[0].dls_serpath;
  std::vector<std::string> folders;
  for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(entries[i].dls_name);
  return folders;
}

}  // namespace

std::string OwnRuntimeLibrary() {
  const std::vector<std::string> folders = SearchPath();
  for (const char* name : {kBundledLibrary, kUsualLibrary}) {
    for (const std::string& folder : folders) {
      if (FindFile(JoinPath(folder, name))) return UsersLibrary(JoinPath(folder, name));
    }
  }
  return kUsualLibrary;
}

std::string UsersLibrary(const std::string& path) {
  return path.find('/') == std::string::npos ? "./" + path : path;
}

}  // namespace onnxmill::internal
