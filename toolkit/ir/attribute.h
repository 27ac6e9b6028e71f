#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "toolkit/ir/metadata.h"
#include "toolkit/ir/type.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// A tensor with what its TensorProto said beside the elements.
struct StoredTensor {
  Tensor tensor;
  std::string name;  // Unused for an initializer, which goes by its value's name.
  Metadata metadata;
  bool typed_fields = false;  // It came in float_data or the like, not in raw_data.
};

struct SparseTensor {
  StoredTensor values;
  StoredTensor indices;
  Dims dims;
  std::string unmodelled;
};

// Plain data. The list that suits `kind` holds the value: one entry for a single one. For graphs,
// `ints` holds indices into the node's subgraphs().
struct Attribute {
  // The values are those of AttributeProto.AttributeType.
  enum class Kind {
    kUndefined = 0,
    kFloat = 1,
    kInt = 2,
    kString = 3,
    kTensor = 4,
    kGraph = 5,
    kFloats = 6,
    kInts = 7,
    kStrings = 8,
    kTensors = 9,
    kGraphs = 10,
    kSparseTensor = 11,
    kSparseTensors = 12,
    kType = 13,
    kTypes = 14,
  };

  Attribute();
  Attribute(std::string name, int value);
  Attribute(std::string name, int64_t value);
  Attribute(std::string name, DataType value);
  Attribute(std::string name, float value);
  Attribute(std::string name, std::string value);
  Attribute(std::string name, Tensor value);
  Attribute(std::string name, std::vector<int64_t> values);
  Attribute(std::string name, std::vector<float> values);
  Attribute(const Attribute&);
  Attribute(Attribute&&) noexcept;
  Attribute& operator=(const Attribute&);
  Attribute& operator=(Attribute&&) noexcept;
  ~Attribute();

  bool holds_graphs() const { return kind == Kind::kGraph || kind == Kind::kGraphs; }

  std::string name;
  Kind kind = Kind::kUndefined;
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> strings;
  std::vector<StoredTensor> tensors;
  std::vector<SparseTensor> sparse_tensors;
  std::vector<Type> types;
  // In a function's body: the caller's attribute that supplies the value. The lists are then empty.
  std::string reference;
  Metadata metadata;
};

}  // namespace onnxmill::internal
