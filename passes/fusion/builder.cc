#include "passes/fusion/builder.h"

#include <algorithm>

#include "toolkit/ir/model.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {
namespace {

// A decoder has inputs for each layer, but the first few have all its sizes.
constexpr size_t kMaxInputsSearched = 12;

// A branch that ignores an input may be given a stand-in of any shape for it.
bool IsUsedWithin(const Value& value, const Graph& graph) {
  return std::ranges::any_of(value.uses(),
                             [&](const Use& use) { return graph.Encloses(use.node->graph()); });
}

}  // namespace

void Builder::ReadSizesFrom(std::vector<Value*> shared, const std::vector<Value*>& local) {
  const std::vector<Value*>& inputs = root_.graph().model().graph().inputs();
  for (size_t i = 0; i < std::min(inputs.size(), kMaxInputsSearched); ++i) {
    if (IsUsedWithin(*inputs[i], root_.graph())) shared.push_back(inputs[i]);
  }
  places_.clear();
  const auto add_places = [&](const std::vector<Value*>& values) {
    for (Value* value : values) {
      const Facts& facts = context.facts(value);
      for (int axis = 0; axis < facts.rank(); ++axis) {
        const Dim& size = facts.dim(axis);
        if (!size.constant() && std::ranges::find(places_, size, &Place::size) == places_.end())
          places_.push_back({value, axis, size});
      }
    }
  };
  add_places(shared);
  shared_count_ = places_.size();
  add_places(local);
}

Ref Builder::Read(const Place& place) {
  return patch.Add({"Gather"}, {patch.Add({"Shape"}, {place.value}), patch.Ints({place.axis})});
}

// From one of the first places, or from the sum of two, as for a cache and the new keys.
Ref Builder::Compute(const Dim& size, size_t place_count) {
  const std::span places(places_.data(), place_count);
  if (const auto same = std::ranges::find(places, size, &Place::size); same != places.end())
    return Read(*same);
  for (const Place& place : places) {
    const auto with = [&](const char* op_type, int64_t number) {
      return patch.Add({op_type}, {Read(place), patch.Ints({number})});
    };
    const Dim rest = size - place.size;
    if (rest.constant()) return with("Add", *rest.constant());
    if (const auto other = std::ranges::find(places, rest, &Place::size); other != places.end())
      return patch.Add({"Add"}, {Read(place), Read(*other)});
    if (const auto factor = ExactQuotient(size, place.size); factor && factor->constant())
      return with("Mul", *factor->constant());
    if (const auto divisor = ExactQuotient(place.size, size); divisor && divisor->constant())
      return with("Div", *divisor->constant());
  }
  return {};
}

Ref Builder::TrySizes(const Shape& sizes) {
  if (const auto dims = ToDims(sizes)) return patch.Ints(*dims);
  std::vector<Ref> parts;
  for (const Dim& size : sizes) {
    Ref part = size.constant() ? patch.Ints({*size.constant()}) : Compute(size, shared_count_);
    if (!part) part = Compute(size, places_.size());
    if (!part) return {};
    parts.push_back(part);
  }
  return parts.size() == 1 ? parts[0] : patch.Add({"Concat", {{"axis", 0}}}, std::move(parts));
}

Ref Builder::Sizes(const Shape& sizes) {
  const Ref result = TrySizes(sizes);
  lacks_size_ |= !result;
  return result;
}

Ref Builder::Reshape(Ref input, const Shape& from, const Shape& to) {
  if (const auto result = AddReshape(patch, context.opset, input, {.shape = from}, to))
    return *result;
  Shape target = to;
  bool has_open_size = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].constant()) continue;
    if (axis < from.size() && from[axis] == to[axis]) {
      target[axis] = 0;
    } else if (!std::exchange(has_open_size, true)) {
      target[axis] = -1;
    }
  }
  return patch.Add({"Reshape"}, {input, Sizes(target)});
}

Ref Builder::Transpose(Ref input, Dims permutation) {
  return AddTranspose(patch, input, std::move(permutation));
}

Ref Builder::Expand(Ref input, Shape& shape, const Shape& to) {
  Shape target = to;
  for (size_t back = 1; back <= std::min(shape.size(), to.size()); ++back) {
    const Dim& size = shape.end()[-back];
    const Dim& wanted = to.end()[-back];
    if (size == wanted || (size != 1 && Broadcast(size, wanted) == size)) target.end()[-back] = 1;
  }
  const Shape from = std::exchange(shape, Broadcast(shape, to));
  if (Product(target) == 1) return Reshape(input, from, shape);
  return patch.Add({"Expand"}, {input, Sizes(target)});
}

Ref Builder::Scalar(DataType type, double value) { return patch.Scalar(type, value); }

bool Builder::RedirectShapes(const Value& value) {
  const auto& shape = context.facts(&value).shape;
  return shape && RedirectShapes(value, *shape);
}

bool Builder::RedirectShapes(const Value& value, const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  const auto place = [&](int64_t index) {
    return shape.begin() + std::clamp<int64_t>(index < 0 ? index + rank : index, 0, rank);
  };
  bool all = true;
  for (const Use& use : value.uses()) {
    if (!use.node->Is("Shape")) continue;
    const auto start = place(use.node->Int("start", 0));
    const Shape sizes(start, std::max(start, place(use.node->Int("end", rank))));
    const Ref computed = root_.graph().Encloses(use.node->graph()) ? TrySizes(sizes) : Ref();
    if (computed) patch.Replace(use.node->output(), computed);
    all &= static_cast<bool>(computed);
  }
  return all;
}

Rewrite Builder::Finish() && {
  if (lacks_size_)
    return Decline("a size that the fused form needs can't be computed from the inputs");
  return std::move(patch);
}

bool Enlarges(const Shape& operand, const Shape& shape) {
  if (operand.size() > shape.size()) return true;
  for (size_t back = 1; back <= operand.size(); ++back) {
    if (shape.end()[-back] == 1 && operand.end()[-back] != 1) return true;
  }
  return false;
}

}  // namespace onnxmill::internal
