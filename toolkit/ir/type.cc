#include "toolkit/ir/type.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace onnxmill::internal {

Type::Type() = default;
Type::Type(const Type&) = default;
Type::Type(Type&&) noexcept = default;
Type& Type::operator=(const Type&) = default;
Type& Type::operator=(Type&&) noexcept = default;
Type::~Type() = default;

Type Type::OfTensor(DataType element) {
  Type type;
  type.kind = Kind::kTensor;
  type.element = element;
  return type;
}

Type Type::OfTensor(DataType element, const Dims& dims) {
  Type type = OfTensor(element);
  type.shape.emplace();
  for (const int64_t size : dims) type.shape->push_back({.size = size});
  return type;
}

bool Type::operator==(const Type& other) const {
  return kind == other.kind && element == other.element && shape == other.shape &&
         inner == other.inner && denotation == other.denotation;
}

std::string Describe(const Type& type) {
  const std::string inner = type.inner.empty() ? "?" : Describe(type.inner[0]);
  std::string tensor(TypeName(type.element));
  if (type.shape) {
    const auto append = [](std::string* out, const DeclaredDim& dim) {
      absl::StrAppend(out, dim.size ? absl::StrCat(*dim.size) : dim.name.empty() ? "?" : dim.name);
    };
    absl::StrAppend(&tensor, "[", absl::StrJoin(*type.shape, ",", append), "]");
  }
  switch (type.kind) {
    case Type::Kind::kTensor:
      return tensor;
    case Type::Kind::kSparseTensor:
      return absl::StrCat("sparse_tensor(", tensor, ")");
    case Type::Kind::kSequence:
      return absl::StrCat("seq(", inner, ")");
    case Type::Kind::kOptional:
      return absl::StrCat("optional(", inner, ")");
    case Type::Kind::kMap:
      return absl::StrCat("map(", tensor, ",", inner, ")");
    case Type::Kind::kOpaque:
      return "opaque";
    case Type::Kind::kUnknown:
      break;
  }
  return "?";
}

}  // namespace onnxmill::internal
