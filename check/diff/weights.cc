#include "check/diff/weights.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "toolkit/base/rounding.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/kernels/distance.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using kernels::Distance;

// Two buffers of this many floats stay in a core's cache.
constexpr int64_t kChunk = 1 << 15;
constexpr int64_t kChunksPerTask = 32;

void Add(const Distance& part, Distance& sum) {
  sum.squared_error += part.squared_error;
  sum.squared_size += part.squared_size;
  sum.largest_error = std::max(sum.largest_error, part.largest_error);
}

// Equal infinities, and two NaNs, are no error.
template <typename Number>
Distance MeasureExactly(const Number* a, const Number* b, int64_t count) {
  Distance sum;
  for (int64_t i = 0; i < count; ++i) {
    const double x = a[i], y = b[i];
    const bool is_same = x == y || (std::isnan(x) && std::isnan(y));
    const double error = is_same ? 0 : std::isnan(x - y) ? INFINITY : std::abs(x - y);
    Add({error * error, std::isfinite(x) ? x * x : 0, error}, sum);
  }
  return sum;
}

Distance Measure(const double* a, const double* b, int64_t count) {
  return MeasureExactly(a, b, count);
}

Distance Measure(const float* a, const float* b, int64_t count) {
  const Distance quick = kernels::MeasureDistance(a, b, count);
  return std::isfinite(quick.squared_error + quick.squared_size) ? quick
                                                                 : MeasureExactly(a, b, count);
}

template <typename Number>
absl::StatusOr<Distance> MeasureFloats(const Tensor& a, const Tensor& b, DataType type,
                                       Resources& resources, std::atomic<bool>& bits_differ) {
  const Tensor wide[] = {Converted(a, type), Converted(b, type)};
  const int64_t count = a.element_count(), share = kChunk * kChunksPerTask;
  std::vector<Distance> parts(DivideUp(count, share));
  MILL_RETURN_IF_ERROR(resources.ParallelFor(std::ssize(parts), [&](int64_t task) -> absl::Status {
    const int64_t room = std::min(count, kChunk);
    const auto buffer = std::make_unique_for_overwrite<Number[]>(2 * room);
    for (int64_t at = task * share; at < std::min(count, (task + 1) * share); at += kChunk) {
      const int64_t size = std::min(kChunk, count - at);
      for (const int side : {0, 1}) {
        MILL_RETURN_IF_ERROR(
            wide[side].ReadBytes(at * sizeof(Number), size * sizeof(Number), &buffer[side * room]));
      }
      if (std::memcmp(static_cast<const void*>(&buffer[0]), &buffer[room], size * sizeof(Number)) !=
          0)
        bits_differ = true;
      Add(Measure(&buffer[0], &buffer[room], size), parts[task]);
    }
    return absl::OkStatus();
  }));
  Distance sum;
  for (const Distance& part : parts) Add(part, sum);
  return sum;
}

// Fills in the errors, and returns whether the two are the same.
absl::StatusOr<bool> Compare(WeightChange& it, Resources& resources) {
  if (!it.a || !it.b || it.a.dims() != it.b.dims()) return false;
  Distance distance;
  if (IsFloat(it.a.type()) && IsFloat(it.b.type())) {
    std::atomic<bool> bits_differ = false;
    const bool is_wide = it.a.type() == DataType::kDouble && it.b.type() == DataType::kDouble;
    MILL_ASSIGN_OR_RETURN(
        distance, is_wide
                      ? MeasureFloats<double>(it.a, it.b, DataType::kDouble, resources, bits_differ)
                      : MeasureFloats<float>(it.a, it.b, DataType::kFloat, resources, bits_differ));
    if (!bits_differ && it.a.type() == it.b.type()) return true;
  } else {
    MILL_ASSIGN_OR_RETURN(const bool is_same, SameContents(it.a, it.b, resources));
    if (is_same) return true;
    const auto x = ToDoubles(it.a), y = ToDoubles(it.b);
    if (!x || !y) return false;
    distance = Measure(x->data(), y->data(), std::ssize(*x));
  }
  it.relative_error =
      std::sqrt(distance.squared_error / (distance.squared_size > 0 ? distance.squared_size : 1));
  it.largest_error = distance.largest_error;
  return false;
}

void AddPair(const std::string& name_a, const SparseTensor& a, const std::string& name_b,
             const SparseTensor& b, std::vector<WeightChange>& pairs) {
  pairs.push_back({name_a, name_b, a.values.tensor, b.values.tensor});
  pairs.push_back(
      {name_a + " (indices)", name_b + " (indices)", a.indices.tensor, b.indices.tensor});
  pairs.push_back({name_a + " (shape)", name_b + " (shape)", MakeInts(a.dims), MakeInts(b.dims)});
}

void AddPair(const Value* a, const Value* b, std::vector<WeightChange>& pairs) {
  if (a && b && a->sparse_initializer() && b->sparse_initializer())
    return AddPair(a->name(), *a->sparse_initializer(), b->name(), *b->sparse_initializer(), pairs);
  const auto tensor = [](const Value* it) {
    if (!it) return Tensor();
    return it->initializer() ? it->initializer()->tensor : it->sparse_initializer()->values.tensor;
  };
  pairs.push_back({a ? a->name() : "", b ? b->name() : "", tensor(a), tensor(b)});
}

// Such as that of a Constant. It goes by the name of the node's result.
void AddAttributeTensors(const Node& a, const Node& b, std::vector<WeightChange>& pairs) {
  const auto name = [](const Node& it) { return it.output() ? it.output()->name() : it.name(); };
  for (const Attribute& own : a.attributes()) {
    const Attribute& other = *b.FindAttribute(own.name);
    for (size_t i = 0; i < own.tensors.size(); ++i)
      pairs.push_back({name(a), name(b), own.tensors[i].tensor, other.tensors[i].tensor});
    for (size_t i = 0; i < std::min(own.sparse_tensors.size(), other.sparse_tensors.size()); ++i)
      AddPair(name(a), own.sparse_tensors[i], name(b), other.sparse_tensors[i], pairs);
  }
}

std::vector<const Value*> WeightsOf(const Model& model) {
  std::vector<const Value*> weights;
  for (const Graph* graph : AllGraphs(model)) {
    for (const Value* weight : graph->initializers()) weights.push_back(weight);
  }
  return weights;
}

std::vector<WeightChange> PairWeights(const Model& a, const Model& b, const Matching& matching) {
  const std::vector<const Value*> of_a = WeightsOf(a), of_b = WeightsOf(b);
  absl::flat_hash_set<const Value*> weights(of_a.begin(), of_a.end());
  weights.insert(of_b.begin(), of_b.end());
  std::vector<WeightChange> pairs;
  absl::flat_hash_set<std::pair<const Value*, const Value*>> seen;
  absl::flat_hash_set<const Value*> paired;
  const auto pair = [&](const Value* x, const Value* y) {
    if (seen.emplace(x, y).second) AddPair(x, y, pairs);
    paired.insert({x, y});
  };
  for (const auto& [reader, x, y] : matching.operands) {
    if (weights.contains(x) && weights.contains(y)) pair(x, y);
  }
  for (const Node* node : NodesAndExits(a)) {
    if (const Node* partner = matching.PartnerOf(node)) AddAttributeTensors(*node, *partner, pairs);
  }
  absl::flat_hash_map<std::string_view, const Value*> named;
  for (const Value* y : of_b) {
    if (!paired.contains(y)) named[y->name()] = y;
  }
  for (const Value* x : of_a) {
    if (!paired.contains(x)) pair(x, named[x->name()]);
  }
  for (const Value* y : of_b) {
    if (!paired.contains(y)) pair(nullptr, y);
  }
  return pairs;
}

}  // namespace

absl::StatusOr<WeightChanges> CompareWeights(
    const Model& a, const Model& b, const Matching& matching, Resources& resources,
    const std::function<void(int64_t, int64_t)>& progress) {
  std::vector<WeightChange> pairs = PairWeights(a, b, matching);
  const auto bytes = [](const WeightChange& it) { return it.a ? it.a.byte_size() : 0; };
  int64_t done = 0, total = 0;
  for (const WeightChange& pair : pairs) total += bytes(pair);
  WeightChanges result;
  for (WeightChange& pair : pairs) {
    MILL_ASSIGN_OR_RETURN(const bool is_same, Compare(pair, resources));
    progress(done += bytes(pair), total);
    if (is_same) {
      ++result.same;
    } else {
      result.changed.push_back(std::move(pair));
    }
  }
  std::ranges::stable_sort(result.changed, {},
                           [](const WeightChange& it) { return -it.relative_error.value_or(-1); });
  return result;
}

}  // namespace onnxmill::internal
