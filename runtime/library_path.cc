#include "runtime/library_path.h"

#include <vector>

#include "io/file_system.h"
#include "toolkit/base/os/program.h"

namespace onnxmill::internal {
namespace {

// Under this name it can't be mistaken for another copy on the run path.
constexpr char kBundledLibrary[] = "libonnxruntime-onnxmill.so.1";
// For a workspace that supplies its own build.
constexpr char kUsualLibrary[] = "libonnxruntime.so.1";

}  // namespace

std::string OwnRuntimeLibrary() {
  const std::vector<std::string> folders = LibrarySearchPath();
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
