#include "toolkit/tensor/tensor.h"

#include <cmath>
#include <numeric>

#include "gtest/gtest.h"
#include "tests/toolkit/tensor/support.h"
#include "toolkit/tensor/box.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using enum DataType;
using Doubles = std::vector<double>;

std::vector<float> Counting(int64_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.0f);
  return values;
}

TEST(Tensor, ComparesDescriptionsWithoutReading) {
  const auto [a, source] = InFile({4, 4}, Counting(16));
  const Tensor same_range = Tensor::FromRange(kFloat, {4, 4}, *a.range(), 64);
  EXPECT_TRUE(Transposed(a, {1, 0}) == Transposed(same_range, {1, 0}));
  EXPECT_EQ(Sliced(a, 0, 1, 3).description_hash(), Sliced(same_range, 0, 1, 3).description_hash());
  EXPECT_FALSE(Sliced(a, 0, 1, 3) == Sliced(a, 0, 2, 4));
  EXPECT_FALSE(Converted(a, kFloat16).Viewed(kBfloat16, {4, 4}) == Converted(a, kBfloat16));
  EXPECT_FALSE(a == a.Reshaped({16}));
  EXPECT_FALSE(a == InFile({4, 4}, Counting(16)).tensor);
  EXPECT_FALSE(a == Tensor());
  EXPECT_TRUE(MakeInts({1, 2}) == MakeInts({1, 2}));
  EXPECT_EQ(source->reads(), 0);
}

TEST(Tensor, ReportsReadsThatItCannotServe) {
  const auto [tensor, source] = InFile({4, 4}, Counting(16));
  float out[16];
  EXPECT_TRUE(absl::IsInternal(tensor.ReadBytes(60, 8, out)));
  EXPECT_TRUE(absl::IsInternal(tensor.Viewed(kInt4, {128}).ReadBox(Box::Whole({128}), out)));
  EXPECT_TRUE(absl::IsInternal(Tensor::FromStrings({1}, {"text"}).ReadBytes(0, 4, out)));
  source->Truncate(10);
  EXPECT_TRUE(absl::IsUnavailable(Transposed(tensor, {1, 0}).ReadAll().status()));
  EXPECT_EQ(ToDoubles(tensor), std::nullopt);
}

TEST(DataType, CountsElementsAndPackedBytes) {
  EXPECT_EQ(CheckedElementCount(Dims{}), 1);
  EXPECT_EQ(CheckedElementCount(Dims{3, 0}), 0);
  EXPECT_EQ(CheckedElementCount(Dims{0, -1}), std::nullopt);
  EXPECT_EQ(CheckedElementCount(Dims{int64_t{1} << 32, int64_t{1} << 32}), std::nullopt);
  EXPECT_EQ(PackedBytes(kInt4, 5), 3);
  EXPECT_EQ(PackedBytes(kUint2, 5), 2);
  EXPECT_EQ(TypeName(static_cast<DataType>(-3)), "undefined");
}

TEST(Values, SurviveEveryNumericType) {
  for (const DataType type :
       {kFloat, kDouble, kFloat16, kBfloat16, kInt8, kInt16, kInt32, kInt64}) {
    EXPECT_EQ(ToDoubles(MakeTensor(type, {3}, {-128, 0, 127})), (Doubles{-128, 0, 127}));
  }
  for (const DataType type : {kUint8, kUint16, kUint32, kUint64}) {
    EXPECT_EQ(ToInts(MakeIntTensor(type, {2}, {0, 255})), (Dims{0, 255}));
  }
  EXPECT_EQ(ToInts(MakeTensor(kBool, {3}, {0, 0.5, 256})), (Dims{0, 1, 1}));
  EXPECT_EQ(ToInts(MakeInts({})), Dims{});
}

TEST(Values, SaturateInIntegerTypes) {
  EXPECT_EQ(ToInts(MakeTensor(kInt8, {4}, {-1e9, -1.9, NAN, 128})), (Dims{-128, -1, 0, 127}));
  EXPECT_EQ(ToInts(MakeTensor(kInt64, {2}, {-INFINITY, 0x1p63})), (Dims{INT64_MIN, INT64_MAX}));
  EXPECT_EQ(ToInts(MakeTensor(kUint16, {2}, {-1, 1e9})), (Dims{0, 65535}));
}

TEST(Values, GiveNothingWhereThereIsNoAnswer) {
  EXPECT_EQ(ToInts(MakeScalar(kFloat, 1)), std::nullopt);
  EXPECT_EQ(ToInts(MakeIntTensor(kUint64, {1}, {-1})), std::nullopt);
  EXPECT_EQ(ToDoubles(Tensor::FromRange(kFloat, {1 << 21}, {}, 4 << 21)), std::nullopt);
  EXPECT_EQ(ToScalar(MakeTensor(kFloat, {1, 1}, {2.5})), 2.5);
  EXPECT_EQ(ToScalar(MakeInts({2, 2})), std::nullopt);
  EXPECT_EQ(ToUniform(MakeInts({2, 2})), 2);
  EXPECT_EQ(ToUniform(MakeInts({2, 3})), std::nullopt);
  EXPECT_EQ(ToUniform(MakeInts({})), std::nullopt);
}

TEST(Contents, FindsARangeInOneReadAndRemembersIt) {
  std::vector<float> values = Counting(200000);
  values[70000] = -5;
  values[150000] = NAN;
  const auto [tensor, source] = InFile({400, 500}, values);
  Resources resources({.threads = 2, .max_memory = 2 << 20});
  for (const Tensor& view : {tensor, tensor.Reshaped({200000})}) {
    const kernels::Range range = *ValueRange(view, resources);
    EXPECT_TRUE(range.min == -5 && range.max == 199999 && range.has_non_finite);
  }
  EXPECT_EQ(source->bytes_read(), tensor.byte_size());
  EXPECT_EQ(ValueRange(MakeTensor(kFloat16, {2}, {-3, INFINITY}), resources)->magnitude(), 3);
  EXPECT_EQ(ValueRange(MakeTensor(kDouble, {0}, {}), resources)->magnitude(), 0);
}

TEST(Contents, FindsCopiesInAnyStorageAndIsNotFooledByNearOnes) {
  const std::vector<float> values = Counting(90000);
  const auto changed_at = [&](int64_t position) {
    std::vector<float> changed = values;
    changed[position] = -1;
    return InFile({300, 300}, changed).tensor;
  };
  const Tensor original = InFile({300, 300}, values).tensor;
  const auto stored_transposed = [](const Tensor& tensor) {
    return Transposed(InFile(kFloat, {300, 300}, *Transposed(tensor, {1, 0}).ReadAll()).tensor,
                      {1, 0});
  };
  const std::vector<Tensor> tensors = {original,
                                       changed_at(89999),
                                       changed_at(0),
                                       stored_transposed(original),
                                       stored_transposed(changed_at(89999)),
                                       original.Reshaped({90000}),
                                       original.Viewed(kInt32, {300, 300}),
                                       Tensor::FromStrings({2}, {"a", "bc"}),
                                       Tensor::FromStrings({2}, {"ab", "c"}),
                                       Tensor::FromStrings({2}, {"a", "bc"}),
                                       Tensor::FromBytes(kInt4, {3}, "\x21\x03"),
                                       InFile(kInt4, {3}, "\x21\x03").tensor,
                                       MakeScalar(kFloat, 0.0),
                                       MakeScalar(kFloat, -0.0),
                                       MakeInts({}),
                                       InFile(kInt64, {0}, "").tensor};
  Resources resources({.threads = 2, .max_memory = 2 << 20});
  EXPECT_EQ(*FindFirstCopies(tensors, resources),
            (std::vector<size_t>{0, 1, 2, 0, 1, 5, 6, 7, 8, 7, 10, 10, 12, 13, 14, 14}));
}

TEST(Contents, TellsUnlikeTensorsApartByASample) {
  const TensorInFile a = InFile({300, 300}, Counting(90000));
  const TensorInFile b = InFile({300, 300}, std::vector<float>(90000, 1));
  Resources resources;
  EXPECT_EQ(*FindFirstCopies({a.tensor, b.tensor}, resources), (std::vector<size_t>{0, 1}));
  EXPECT_LE(a.source->bytes_read() + b.source->bytes_read(), 4096);
}

}  // namespace
}  // namespace onnxmill::internal
