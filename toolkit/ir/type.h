#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "toolkit/ir/metadata.h"
#include "toolkit/tensor/data_type.h"

namespace onnxmill::internal {

// A dimension as a file states it: a size, a name, or neither.
struct DeclaredDim {
  std::optional<int64_t> size;
  std::string name;
  std::string denotation;

  bool operator==(const DeclaredDim&) const = default;
};

// A type as a file states it. Only those of the model's inputs can be trusted; for the rest, ask
// toolkit/shape.
struct Type {
  enum class Kind { kUnknown, kTensor, kSparseTensor, kSequence, kOptional, kMap, kOpaque };

  Type();
  Type(const Type&);
  Type(Type&&) noexcept;
  Type& operator=(const Type&);
  Type& operator=(Type&&) noexcept;
  ~Type();

  static Type OfTensor(DataType element);
  static Type OfTensor(DataType element, const Dims& dims);

  // The tensor type inside sequences, optionals and maps; itself for any other kind.
  Type& innermost() { return inner.empty() ? *this : inner[0].innermost(); }
  const Type& innermost() const { return inner.empty() ? *this : inner[0].innermost(); }
  // Ignores `verbatim`.
  bool operator==(const Type& other) const;

  Kind kind = Kind::kUnknown;
  DataType element = DataType::kUndefined;        // For a map, the key.
  std::optional<std::vector<DeclaredDim>> shape;  // Absent when the rank is unknown.
  std::vector<Type> inner;                        // At most one: what a container holds.
  std::string denotation;
  // The serialized TypeProto, where it held more than the above. It is written back for as long as
  // they are unchanged.
  std::string verbatim;
};

// "float[batch,3,?]", "seq(int64[])"; without brackets when the rank is unknown.
std::string Describe(const Type& type);

// What a file says about an input, an output or an intermediate value.
struct Declaration {
  Type type;
  Metadata metadata;
  // The place among the graph's value_info, which is written in this order.
  int64_t position = INT64_MAX;
};

}  // namespace onnxmill::internal
