#include "toolkit/tensor/box.h"

#include <algorithm>

#include "toolkit/base/status.h"

namespace onnxmill::internal {

Dims Strides(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (int axis = static_cast<int>(dims.size()) - 2; axis >= 0; --axis) {
    strides[axis] = strides[axis + 1] * dims[axis + 1];
  }
  return strides;
}

void ForEachOffset(const Dims& extent, const Dims& strides,
                   absl::FunctionRef<void(int64_t)> visit) {
  Dims index(extent.size(), 0);
  int64_t offset = 0;
  for (int64_t left = ElementCount(extent); left > 0; --left) {
    visit(offset);
    for (int axis = static_cast<int>(extent.size()) - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++index[axis] < extent[axis]) break;
      offset -= strides[axis] * extent[axis];
      index[axis] = 0;
    }
  }
}

absl::Status ForEachRun(const Box& box, const Dims& dims,
                        absl::FunctionRef<absl::Status(int64_t position, int64_t length)> visit) {
  if (box.element_count() == 0) return absl::OkStatus();
  const Dims strides = Strides(dims);
  int64_t first = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) first += box.start[axis] * strides[axis];

  Dims outer = box.extent;
  int64_t length = 1;
  for (bool whole = true; whole && !outer.empty(); outer.pop_back()) {
    length *= outer.back();
    whole = outer.back() == dims[outer.size() - 1];
  }
  absl::Status status;
  ForEachOffset(outer, strides, [&](int64_t offset) {
    if (status.ok()) status = visit(first + offset, length);
  });
  return status;
}

absl::Status ForEachBoxOfRun(int64_t position, int64_t length, const Dims& dims,
                             absl::FunctionRef<absl::Status(const Box&)> visit) {
  if (dims.empty()) return length == 0 ? absl::OkStatus() : visit(Box());
  const Dims strides = Strides(dims);
  while (length > 0) {
    Box box = Box::Whole(dims);
    // Step along the outermost axis whose whole rows start here and fit in what is left.
    for (size_t axis = 0;; ++axis) {
      box.start[axis] = position / strides[axis] % dims[axis];
      box.extent[axis] = 1;
      if (position % strides[axis] == 0 && strides[axis] <= length) {
        box.extent[axis] = std::min(length / strides[axis], dims[axis] - box.start[axis]);
        break;
      }
    }
    MILL_RETURN_IF_ERROR(visit(box));
    position += box.element_count();
    length -= box.element_count();
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
