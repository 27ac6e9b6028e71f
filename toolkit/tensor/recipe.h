#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "toolkit/tensor/box.h"
#include "toolkit/tensor/tensor.h"

namespace onnxmill::internal {

// How to compute any part of a tensor from parts of others. Its description is plain data, so
// recipes are compared, hashed and sized without being run; a subclass keeps in `parameters` all
// that decides its result.
class Recipe {
 public:
  struct Description {
    std::string kind;
    std::vector<int64_t> parameters;
    std::vector<Tensor> operands;
    DataType type;  // Of whole bytes. Packed types are a Tensor::Viewed of uint8.
    Dims dims;
    // Whoever made the recipe has seen that the results fit the float type that the model will end
    // in, so nobody need run it to measure them.
    bool has_checked_range = false;

    bool operator==(const Description&) const = default;
  };

  // What a recipe does to the elements of its operands.
  enum class Effect {
    kPermutes,  // Keeps every element of its one operand, at most rounded to another type.
    kLocal,     // Makes each element from a few others.
    kSearches,  // May read a whole operand for one element.
  };

  explicit Recipe(Description description) : description_(std::move(description)) {}
  virtual ~Recipe() = default;

  const Description& description() const { return description_; }
  const Tensor& operand(int index) const { return description_.operands[index]; }
  const std::vector<int64_t>& parameters() const { return description_.parameters; }
  DataType type() const { return description_.type; }
  const Dims& dims() const { return description_.dims; }

  // Fills `out` with a box that is not empty, in memory proportional to the box. The bytes must
  // not depend on how the tensor is cut into boxes. Called from several threads at once.
  virtual absl::Status Compute(const Box& box, void* out) const = 0;

  virtual Effect effect() const { return Effect::kSearches; }

  // See Tensor. By default these follow the first operand, if it has the same rank.
  virtual std::vector<int> StorageOrder() const;
  // See Tensor. By default these pass the call on to the operands.
  virtual absl::Status Prepare(Resources& resources) const;
  virtual void Release() const;

 private:
  Description description_;
};

// 0, 1, ..., rank - 1.
std::vector<int> NaturalOrder(int rank);

}  // namespace onnxmill::internal
