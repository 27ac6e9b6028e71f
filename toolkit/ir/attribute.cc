#include "toolkit/ir/attribute.h"

#include <utility>

namespace onnxmill::internal {

Attribute::Attribute() = default;
Attribute::Attribute(const Attribute&) = default;
Attribute::Attribute(Attribute&&) noexcept = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute& Attribute::operator=(Attribute&&) noexcept = default;
Attribute::~Attribute() = default;

Attribute::Attribute(std::string name, int value) : Attribute(std::move(name), int64_t{value}) {}

Attribute::Attribute(std::string name, int64_t value)
    : name(std::move(name)), kind(Kind::kInt), ints{value} {}

Attribute::Attribute(std::string name, DataType value)
    : Attribute(std::move(name), static_cast<int64_t>(value)) {}

Attribute::Attribute(std::string name, float value)
    : name(std::move(name)), kind(Kind::kFloat), floats{value} {}

Attribute::Attribute(std::string name, std::string value)
    : name(std::move(name)), kind(Kind::kString), strings{std::move(value)} {}

Attribute::Attribute(std::string name, Tensor value)
    : name(std::move(name)), kind(Kind::kTensor), tensors{{.tensor = std::move(value)}} {}

Attribute::Attribute(std::string name, std::vector<int64_t> values)
    : name(std::move(name)), kind(Kind::kInts), ints(std::move(values)) {}

Attribute::Attribute(std::string name, std::vector<float> values)
    : name(std::move(name)), kind(Kind::kFloats), floats(std::move(values)) {}

}  // namespace onnxmill::internal
