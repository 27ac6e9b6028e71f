// What the sources of onnxmill._native share.

#pragma once

#include <exception>

#include "absl/status/statusor.h"
#include "nanobind/nanobind.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/variant.h"
#include "nanobind/stl/vector.h"

namespace onnxmill::internal::python {

// It becomes one of the exceptions of _errors.py.
struct Failure : std::exception {
  explicit Failure(absl::Status status) : status(std::move(status)) {}
  absl::Status status;
};

inline void Check(absl::Status status) {
  if (!status.ok()) throw Failure(std::move(status));
}

template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Tensor, Size, Value, Node, Graph and Patch.
void BindGraph(nanobind::module_& module);

}  // namespace onnxmill::internal::python
