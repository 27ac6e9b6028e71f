#include "check/comparison/numbers.h"

#include <algorithm>
#include <cstring>

#include "toolkit/base/status.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {

absl::StatusOr<std::vector<double>> ReadNumbers(const Tensor& tensor, int64_t first,
                                                int64_t count) {
  const int64_t width = BitWidth(tensor.type()) / 8;
  std::vector<double> numbers;
  numbers.reserve(count);
  for (int64_t done = 0; done < count; done += kMaxReadElements) {
    const int64_t length = std::min(kMaxReadElements, count - done);
    std::string bytes(length * width, '\0');
    MILL_RETURN_IF_ERROR(tensor.ReadBytes((first + done) * width, length * width, bytes.data()));
    if (tensor.type() == DataType::kUint64) {  // ToDoubles refuses the upper half of these.
      std::vector<uint64_t> integers(length);
      std::memcpy(integers.data(), bytes.data(), bytes.size());
      numbers.insert(numbers.end(), integers.begin(), integers.end());
    } else {
      const auto part = ToDoubles(Tensor::FromBytes(tensor.type(), {length}, std::move(bytes)));
      numbers.insert(numbers.end(), part->begin(), part->end());
    }
  }
  return numbers;
}

absl::StatusOr<std::vector<double>> ReadNumbers(const Tensor& tensor) {
  return ReadNumbers(tensor, 0, tensor.element_count());
}

}  // namespace onnxmill::internal
