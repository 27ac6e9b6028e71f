// Random compositions of recipes, against an evaluation that goes element by element.

#include <bit>
#include <cstring>
#include <numeric>
#include <random>

#include "gtest/gtest.h"
#include "tests/toolkit/kernels/reference_casts.h"
#include "tests/toolkit/tensor/support.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/tiles.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

constexpr DataType kFloatTypes[] = {DataType::kFloat, DataType::kFloat16, DataType::kBfloat16,
                                    DataType::kDouble};

float RoundedTo(DataType type, float value) {
  if (type == DataType::kFloat16) return kernels::ReferenceFromHalf(kernels::ReferenceHalf(value));
  if (type != DataType::kBfloat16) return value;
  return std::bit_cast<float>(uint32_t{kernels::ReferenceBfloat(value)} << 16);
}

std::string Encoded(DataType type, const std::vector<float>& values) {
  std::string bytes;
  const auto append = [&](auto value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  for (const float value : values) {
    if (type == DataType::kFloat) append(value);
    if (type == DataType::kDouble) append(double{value});
    if (type == DataType::kFloat16) append(kernels::ReferenceHalf(value));
    if (type == DataType::kBfloat16) append(kernels::ReferenceBfloat(value));
  }
  return bytes;
}

std::vector<float> Tabulate(const Dims& dims, const std::function<float(Dims)>& element) {
  std::vector<float> values(ElementCount(dims));
  for (size_t position = 0; position < values.size(); ++position) {
    Dims index(dims.size());
    for (int64_t axis = std::ssize(dims) - 1, rest = position; axis >= 0; --axis) {
      index[axis] = rest % dims[axis];
      rest /= dims[axis];
    }
    values[position] = element(index);
  }
  return values;
}

// A handle, and the values that it should have.
struct Subject {
  Tensor tensor;
  std::vector<float> values;

  // Axes of size 1 broadcast.
  float At(const Dims& index) const {
    int64_t position = 0;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      position = position * tensor.dims()[axis] + index[axis] % tensor.dims()[axis];
    }
    return values[position];
  }
};

class Composer {
 public:
  explicit Composer(int seed) : random_(seed) {}

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Subject Compose() {
    Dims dims(Below(5));
    for (int64_t& dim : dims) dim = Below(60) == 0 ? 0 : 1 + Below(dims.size() < 3 ? 40 : 6);
    Subject subject = Leaf(kFloatTypes[Below(4)], dims);
    constexpr Subject (Composer::* kSteps[])(const Subject&) = {
        &Composer::Transpose, &Composer::Transpose, &Composer::Slice, &Composer::Concat,
        &Composer::Reshape,   &Composer::Convert,   &Composer::Scale};
    for (int64_t steps = 1 + Below(6); steps > 0; --steps) {
      subject = (this->*kSteps[Below(std::size(kSteps))])(subject);
    }
    return subject;
  }

 private:
  Subject Leaf(DataType type, const Dims& dims) {
    const std::vector<float> values = Tabulate(dims, [&](const Dims&) {
      return RoundedTo(type, static_cast<float>(Below(4001) - 2000) / 1000);
    });
    const std::string bytes = Encoded(type, values);
    return {Below(2) ? InFile(type, dims, bytes).tensor : Tensor::FromBytes(type, dims, bytes),
            values};
  }

  Subject Transpose(const Subject& in) {
    Dims permutation(in.tensor.rank());
    std::iota(permutation.begin(), permutation.end(), 0);
    std::shuffle(permutation.begin(), permutation.end(), random_);
    Dims dims;
    for (const int64_t axis : permutation) dims.push_back(in.tensor.dims()[axis]);
    const Tensor out = Transposed(in.tensor, permutation);
    EXPECT_EQ(out.dims(), dims);
    return {out, Tabulate(dims, [&](const Dims& index) {
              Dims source(index.size());
              for (size_t i = 0; i < index.size(); ++i) source[permutation[i]] = index[i];
              return in.At(source);
            })};
  }

  Subject Slice(const Subject& in) {
    if (in.tensor.rank() == 0) return in;
    const int axis = Below(in.tensor.rank());
    Dims dims = in.tensor.dims();
    const int64_t begin = Below(dims[axis] / 2 + 1);
    dims[axis] -= begin + Below(dims[axis] / 3 + 1);
    return {Sliced(in.tensor, axis, begin, begin + dims[axis]), Tabulate(dims, [&](Dims index) {
              index[axis] += begin;
              return in.At(index);
            })};
  }

  Subject Concat(const Subject& in) {
    if (in.tensor.rank() == 0 || in.values.size() > 1000) return in;
    const int axis = Below(in.tensor.rank());
    Dims dims = in.tensor.dims();
    const int64_t size = dims[axis];
    const int64_t gap = dims[axis] = Below(4);
    const Subject middle = Leaf(in.tensor.type(), dims);
    dims[axis] += 2 * size;
    return {Concatenated({in.tensor, middle.tensor, in.tensor}, axis),
            Tabulate(dims, [&](Dims index) {
              if (index[axis] < size) return in.At(index);
              index[axis] -= size;
              if (index[axis] < gap) return middle.At(index);
              index[axis] -= gap;
              return in.At(index);
            })};
  }

  Subject Reshape(const Subject& in) {
    Dims dims = {in.tensor.element_count()};
    for (int tries = 0; tries < 4; ++tries) {
      const int64_t factor = 1 + Below(7);
      if (dims[0] % factor != 0) continue;
      dims[0] /= factor;
      dims.push_back(factor);
    }
    return {in.tensor.Reshaped(dims), in.values};
  }

  Subject Convert(const Subject& in) {
    Subject out = {Converted(in.tensor, kFloatTypes[Below(4)]), in.values};
    for (float& value : out.values) value = RoundedTo(out.tensor.type(), value);
    return out;
  }

  Subject Scale(const Subject& in) {
    if (in.tensor.type() == DataType::kDouble) return in;
    Dims dims = in.tensor.dims();
    for (int64_t& dim : dims) dim = Below(2) ? dim : 1;
    const Subject factors = Leaf(kFloatTypes[Below(4)], dims);
    return {Scaled(in.tensor, factors.tensor), Tabulate(in.tensor.dims(), [&](const Dims& index) {
              return RoundedTo(in.tensor.type(), in.At(index) * factors.At(index));
            })};
  }

  std::mt19937 random_;
};

void ExpectBox(const Subject& subject, const Box& box) {
  const std::string expected = Encoded(subject.tensor.type(), Tabulate(box.extent, [&](Dims index) {
                                         for (size_t axis = 0; axis < index.size(); ++axis)
                                           index[axis] += box.start[axis];
                                         return subject.At(index);
                                       }));
  std::string actual(expected.size(), '?');
  ASSERT_EQ(subject.tensor.ReadBox(box, actual.data()), absl::OkStatus());
  ASSERT_TRUE(actual == expected);
}

void ExpectTilesCoverOnce(const Subject& subject, int64_t slab_bytes) {
  const Tiles tiles(subject.tensor, slab_bytes);
  std::vector<int> visits(subject.values.size());
  for (int64_t i = 0; i < tiles.size(); ++i) {
    ASSERT_LE(tiles[i].element_count() * 4, slab_bytes);
    ExpectBox(subject, tiles[i]);
    ForEachRun(tiles[i], subject.tensor.dims(), [&](int64_t position, int64_t length) {
      for (; length > 0; --length) ++visits[position++];
      return absl::OkStatus();
    }).IgnoreError();
  }
  EXPECT_EQ(visits, std::vector<int>(visits.size(), 1));
}

TEST(Recipes, GiveTheSameElementsHoweverTheyAreRead) {
  Resources resources({.threads = 2});
  for (int seed = 0; seed < 600 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Composer composer(seed);
    const Subject subject = composer.Compose();
    const std::string expected = Encoded(subject.tensor.type(), subject.values);
    ASSERT_TRUE(*subject.tensor.ReadAll() == expected);
    ASSERT_TRUE(ReadByTiles(subject.tensor, resources) == expected);
    ExpectTilesCoverOnce(subject, 64 + composer.Below(2000));
    for (int round = 0; round < 3; ++round) {
      Box box = Box::Whole(subject.tensor.dims());
      for (size_t axis = 0; axis < box.start.size(); ++axis) {
        box.start[axis] = composer.Below(box.extent[axis] / 2 + 1);
        box.extent[axis] -= box.start[axis] + composer.Below(box.extent[axis] / 3 + 1);
      }
      ExpectBox(subject, box);

      const int64_t offset = composer.Below(std::ssize(expected) + 1);
      const int64_t count = composer.Below(std::ssize(expected) - offset + 1);
      std::string actual(round + count, '?');
      ASSERT_EQ(subject.tensor.ReadBytes(offset, count, actual.data() + round), absl::OkStatus());
      ASSERT_TRUE(actual.substr(round) == expected.substr(offset, count));
    }
  }
}

TEST(Recipes, ATransposeReadsItsSourceOnceAndInLongRuns) {
  const TensorInFile matrix = InFile({900, 900}, std::vector<float>(900 * 900, 1));
  Resources resources({.threads = 2, .max_memory = 2 << 20});
  ReadByTiles(Converted(Transposed(matrix.tensor, {1, 0}), DataType::kFloat16), resources);
  EXPECT_EQ(matrix.source->bytes_read(), matrix.tensor.byte_size());
  EXPECT_GE(matrix.source->bytes_read() / matrix.source->reads(), 512);
}

TEST(Recipes, ThoseThatUndoEachOtherGiveTheOriginalHandle) {
  const Tensor half = InFile(DataType::kFloat16, {2, 3, 4}, std::string(48, '\0')).tensor;
  EXPECT_TRUE(Transposed(Transposed(half, {1, 2, 0}), {2, 0, 1}) == half);
  EXPECT_TRUE(Converted(Converted(half, DataType::kDouble), DataType::kFloat16) == half);
  EXPECT_TRUE(Sliced(half, 1, 0, 3) == half);
  EXPECT_EQ(Transposed(half.Reshaped({1, 24}), {1, 0}).recipe(), nullptr);
  const Tensor wide = Converted(half, DataType::kFloat);
  EXPECT_FALSE(Converted(Converted(wide, DataType::kBfloat16), DataType::kFloat) == wide);
}

}  // namespace
}  // namespace onnxmill::internal
