#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

// Each kind of error has a status code, and through it an exit status of the command. A message
// names the file, node or tensor, then the cause, then what to do about it.
namespace onnxmill::internal {

// A comparison or regression check failed. Exit status 1.
template <typename... Parts>
[[gnu::cold]] absl::Status CheckFailure(const Parts&... parts) {
  return absl::AbortedError(absl::StrCat(parts...));
}

// The request is malformed, whatever the model. Exit status 2.
template <typename... Parts>
[[gnu::cold]] absl::Status UsageError(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The input is not a usable model, or the request can't be met for it. Exit status 3.
template <typename... Parts>
[[gnu::cold]] absl::Status ModelError(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

// A file or another resource failed us. Exit status 4.
template <typename... Parts>
[[gnu::cold]] absl::Status IoError(const Parts&... parts) {
  return absl::UnavailableError(absl::StrCat(parts...));
}

// A fault of ours. Exit status 5.
template <typename... Parts>
[[gnu::cold]] absl::Status InternalError(const Parts&... parts) {
  return absl::InternalError(absl::StrCat(parts...));
}

// Puts "context: " before an error's message. OK stays OK.
inline absl::Status InContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(), absl::StrCat(context, ": ", status.message()));
}

}  // namespace onnxmill::internal

#define MILL_RETURN_IF_ERROR(...)                                                        \
  do {                                                                                   \
    if (absl::Status mill_status = (__VA_ARGS__); !mill_status.ok()) return mill_status; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define MILL_ASSIGN_OR_RETURN(target, ...) \
  MILL_ASSIGN_THROUGH(MILL_JOIN(mill_result_, __LINE__), target, __VA_ARGS__)
#define MILL_ASSIGN_THROUGH(result, target, ...)       \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define MILL_JOIN(a, b) MILL_JOIN_EXPANDED(a, b)
#define MILL_JOIN_EXPANDED(a, b) a##b
