#pragma once

#include <string>

namespace onnxmill::internal {

// What the worker gives dlopen to load onnxmill's own ONNX Runtime. That lies on the run path of
// the binary that holds this code, which the worker does not share.
std::string OwnRuntimeLibrary();

// The same for a library that the user named. Given a bare name, dlopen would search the system's
// folders, not the current one.
std::string UsersLibrary(const std::string& path);

}  // namespace onnxmill::internal
