#include "passes/generation/positions.h"

#include <algorithm>
#include <cmath>

#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/tensor/axes.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

// Whether `result` repeats these rows of the table. SIMD and scalar sines differ in the last bit.
absl::StatusOr<bool> RepeatsRows(const Tensor& result, const Tensor& rows) {
  MILL_ASSIGN_OR_RETURN(const std::vector<double> actual, ElementsOf(result));
  MILL_ASSIGN_OR_RETURN(const std::vector<double> expected, ElementsOf(rows));
  const double tolerance = !IsFloat(rows.type()) ? 0 : BitWidth(rows.type()) > 16 ? 1e-6 : 1e-3;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double wanted = expected[i % expected.size()];
    if (!(std::abs(actual[i] - wanted) <= tolerance * std::max(1.0, std::abs(wanted))))
      return false;
  }
  return true;
}

void Replace(Value* old, Value* replacement) {
  ReplaceValue(old, replacement);
  if (old->producer()) EraseIfUnused(old);
}

absl::Status RedirectCacheShapes(const Decoder& decoder, GraphBuilder& builder) {
  const Model& model = decoder.tokens->graph().model();
  const auto redirect = [&](const Value& cache, const CacheLink& link) -> absl::Status {
    for (const auto& [node, index] : std::vector(cache.uses())) {
      if (node->erased() || node == link.attention || node->is_exit()) continue;
      if (!node->Is("Shape"))
        return ModelError("'", cache.name(), "' is also read by ", Describe(*node));
      Value* length = AddLength(decoder.mask, builder);
      if (&cache == link.past)
        length = builder.Add({"Sub"}, {length, AddLength(decoder.tokens, builder)});
      const Dims dims = CacheDims(*link.past, 0, 0);
      Value* shape = builder.Add({"Concat", {{"axis", 0}}},
                                 {builder.Add({"Shape", {{"end", 1}}}, {decoder.tokens}),
                                  builder.Ints({dims[1]}), length, builder.Ints({dims[3]})});
      Replace(node->output(), AddSlice(builder, model.opset(), shape, {node->Int("start", 0)},
                                       {node->Int("end", 4)}, {0}));
    }
    return absl::OkStatus();
  };
  for (const CacheLink& link : FindCacheLinks(model)) {
    MILL_RETURN_IF_ERROR(redirect(*link.past, link));
    MILL_RETURN_IF_ERROR(redirect(*link.present, link));
  }
  return SortNodes(model.graph());
}

// Those that change with the length of the cache while `Decoder::positions` stay.
absl::StatusOr<std::vector<Value*>> FindReadersOfPast(const Decoder& decoder,
                                                      const PositionalValues& positional,
                                                      int64_t context_length, Runtime& runtime) {
  std::vector<Value*> values = positional.border();
  std::erase_if(values, [](const Value* value) {
    return std::ranges::all_of(
        value->uses(), [](const Use& use) { return HasTrait(*use.node, trait::kAttention); });
  });
  MILL_ASSIGN_OR_RETURN(const PositionProbe probe,
                        PositionProbe::Open(decoder, positional, values, runtime));
  DecoderCall call{.batch = 2, .length = 2, .first_position = 0};
  MILL_ASSIGN_OR_RETURN(const std::vector<Tensor> first, probe.Run(call));
  std::vector<bool> changes(values.size());
  for (const int64_t past : {int64_t{1}, context_length - call.length}) {
    call.past = past;
    MILL_ASSIGN_OR_RETURN(const std::vector<Tensor> later, probe.Run(call));
    for (size_t i = 0; i < values.size(); ++i) changes[i] = changes[i] || first[i] != later[i];
  }
  std::vector<Value*> readers;
  for (size_t i = 0; i < values.size(); ++i) {
    if (changes[i]) readers.push_back(values[i]);
  }
  return readers;
}

// A value that the batch shares can get a row for each of it, if all its readers broadcast it
// against tensors that start with the batch. Returns the axes of size 1 that must then follow the
// batch.
std::optional<Dims> FindAxesAfterBatch(const Value& value, const PositionTable& table,
                                       const Decoder& decoder, const PositionalValues& positional) {
  if (!table.is_shared) return Dims();
  const DecoderCall call{.batch = decoder.fixed_batch.value_or(7), .length = 3};
  ShapeAnalysis shapes;
  AssumeSizes(decoder, call, shapes);
  const int rank = shapes.Of(value.uses()[0].node->output()).rank();
  const auto fits = [&](const Use& use) {
    const Facts& result = shapes.Of(use.node->output());
    return HasTrait(*use.node, trait::kBroadcasts) &&
           positional.DependsOnTokens(*use.node->output()) && result.rank() == rank &&
           result.dim(0) == call.batch;
  };
  if (rank <= table.rows.rank() || !std::ranges::all_of(value.uses(), fits)) return std::nullopt;
  return AxisRange(1, rank - table.rows.rank());
}

Value* AddRange(Value* start, Value* end, GraphBuilder& builder) {
  return builder.Add({"Range"}, {builder.Add({"Squeeze"}, {start}), builder.Add({"Squeeze"}, {end}),
                                 builder.Int(1)});
}

Value* AddRowSums(Value* mask, DataType type, GraphBuilder& builder) {
  return builder.Add({"ReduceSum"},
                     {AddCast(builder, mask, type, DataType::kInt64), builder.Ints({1})});
}

void RemoveInput(Value*& input, Value* replacement, GraphBuilder& builder) {
  Graph& graph = input->graph();
  ReplaceValue(input, AddCast(builder, replacement, DataType::kInt64, InputType(*input)));
  std::vector<Value*> inputs = graph.inputs();
  std::erase(inputs, std::exchange(input, nullptr));
  graph.SetInputs(std::move(inputs));
}

// The columns of the new tokens, out of [B, T].
Value* AddNewColumns(Value* all, const Decoder& decoder, GraphBuilder& builder) {
  Value* start = builder.Add({"Neg"}, {AddLength(decoder.tokens, builder)});
  return builder.Add({"Slice"}, {all, start, builder.Ints({INT64_MAX}), builder.Ints({1})});
}

// int64 [B, 1].
Value* AddNewTokenCounts(const Decoder& decoder, GraphBuilder& builder) {
  return AddRowSums(AddNewColumns(decoder.mask, decoder, builder), InputType(*decoder.mask),
                    builder);
}

// int32 [B, S]: the real tokens of its row up to each new token, itself included.
Value* AddRunningCounts(const Decoder& decoder, GraphBuilder& builder) {
  Value* mask = AddCast(builder, decoder.mask, InputType(*decoder.mask), DataType::kInt32);
  return AddNewColumns(builder.Add({"CumSum"}, {mask, builder.Int(1)}), decoder, builder);
}

// int64 [B, S]. Those of padding are valid, and mean nothing.
Value* AddPositions(const Decoder& decoder, GraphBuilder& builder) {
  if (TakesAnyPadding(decoder.mask->graph().model())) {
    Value* counts =
        AddCast(builder, AddRunningCounts(decoder, builder), DataType::kInt32, DataType::kInt64);
    return builder.Add({"Max"}, {builder.Add({"Sub"}, {counts, builder.Int(1)}), builder.Int(0)});
  }
  Value* cached =
      builder.Add({"Sub"}, {AddTokenCounts(decoder, builder), AddNewTokenCounts(decoder, builder)});
  Value* steps = AddRange(builder.Ints({0}), AddLength(decoder.tokens, builder), builder);
  return builder.Add({"Add"}, {cached, steps});
}

}  // namespace

absl::StatusOr<int64_t> FindLongestContext(const Decoder& decoder,
                                           const PositionalValues& positional, int64_t limit,
                                           Runtime& runtime) {
  MILL_ASSIGN_OR_RETURN(const PositionProbe probe,
                        PositionProbe::Open(decoder, positional, positional.border(), runtime));
  int64_t runs = 4;
  MILL_ASSIGN_OR_RETURN(const std::vector<Tensor> early, probe.Run({.past = runs - 1}));
  // Past a table's end, a Gather fails and a Slice is empty.
  const auto is_empty = [](const Tensor& tensor) { return tensor.element_count() == 0; };
  int64_t fails = limit + 1;
  for (int64_t length = limit; fails - runs > 1; length = (runs + fails) / 2) {
    const absl::StatusOr<std::vector<Tensor>> late = probe.Run({.past = length - 1});
    if (!late.ok() && !absl::IsFailedPrecondition(late.status())) return late.status();
    (late.ok() && std::ranges::equal(*late, early, {}, is_empty, is_empty) ? runs : fails) = length;
  }
  return runs;
}

absl::StatusOr<std::optional<PositionTable>> Tabulate(Value* value, const Decoder& decoder,
                                                      const PositionalValues& positional,
                                                      int64_t context_length, Runtime& runtime) {
  if (positional.DependsOnTokens(*value)) return std::nullopt;
  MILL_ASSIGN_OR_RETURN(const PositionProbe probe,
                        PositionProbe::Open(decoder, positional, {value}, runtime));

  // Sizes that no other axis is likely to have show which axis is which.
  const int64_t batch = decoder.fixed_batch.value_or(2);
  MILL_ASSIGN_OR_RETURN(const auto sample, probe.Run({.batch = batch, .length = 3}));
  const Dims& dims = sample[0].dims();
  const bool has_batch = dims.size() >= 2 && dims[1] == 3 && (dims[0] == 1 || dims[0] == batch);
  if ((!has_batch && (dims.empty() || dims[0] != 3)) || ElementCount(dims) == 0)
    return std::nullopt;
  const auto dims_for = [&](int64_t length) {
    Dims wanted(dims.begin() + has_batch, dims.end());
    wanted[0] = length;
    return wanted;
  };
  const auto fits = [&](const Tensor& result, int64_t length) {
    return result.rank() == std::ssize(dims) &&
           Dims(result.dims().begin() + has_batch, result.dims().end()) == dims_for(length);
  };

  // A value that grows faster than the length would be too large to compute for the whole context.
  MILL_ASSIGN_OR_RETURN(const auto longer, probe.Run({.length = 4}));
  if (!fits(longer[0], 4)) return std::nullopt;
  MILL_ASSIGN_OR_RETURN(const auto whole, probe.Run({.length = context_length}));
  if (!fits(whole[0], context_length)) return std::nullopt;
  const Tensor first_row =
      has_batch && whole[0].dims()[0] > 1 ? Sliced(whole[0], 0, 0, 1) : whole[0];
  PositionTable table{first_row.Reshaped(dims_for(context_length)), !has_batch || dims[0] != batch};
  for (const DecoderCall& call : std::initializer_list<DecoderCall>{
           {.batch = 2, .length = 3},
           {.batch = 2, .past = 3},
           {.past = context_length / 2, .length = 2},
           {.past = context_length - 1},
       }) {
    MILL_ASSIGN_OR_RETURN(const auto part, probe.Run(call));
    if (!fits(part[0], call.length)) return std::nullopt;
    MILL_ASSIGN_OR_RETURN(const bool agrees,
                          RepeatsRows(part[0], Sliced(table.rows, 0, call.past, call.total())));
    if (!agrees) return std::nullopt;
  }
  return table;
}

Value* AddLength(Value* input, GraphBuilder& builder) {
  return builder.Add({"Shape", {{"start", 1}, {"end", 2}}}, {input});
}

Value* AddTokenCounts(const Decoder& decoder, GraphBuilder& builder) {
  return AddRowSums(decoder.mask, InputType(*decoder.mask), builder);
}

Value* AddLastPlaces(const Decoder& decoder, GraphBuilder& builder) {
  if (!TakesAnyPadding(decoder.mask->graph().model()))
    return builder.Add({"Sub"}, {AddNewTokenCounts(decoder, builder), builder.Int(1)});
  // The count is highest from the last real token on, and ArgMax takes the first of equals.
  return builder.Add({"ArgMax", {{"axis", 1}}}, {AddRunningCounts(decoder, builder)});
}

absl::Status CountPositionsFromMask(Decoder& decoder, int64_t context_length, Runtime& runtime) {
  Graph& graph = decoder.tokens->graph();
  GraphBuilder builder(graph, nullptr, "/positions/");
  MILL_RETURN_IF_ERROR(RedirectCacheShapes(decoder, builder));

  const PositionalValues positional(decoder);
  MILL_ASSIGN_OR_RETURN(const std::vector<Value*> readers,
                        FindReadersOfPast(decoder, positional, context_length, runtime));
  std::vector<std::pair<Tensor, Dims>> tables;
  for (Value* value : readers) {
    MILL_ASSIGN_OR_RETURN(const auto table,
                          Tabulate(value, decoder, positional, context_length, runtime));
    const auto axes =
        table ? FindAxesAfterBatch(*value, *table, decoder, positional) : std::nullopt;
    if (!axes) {
      return ModelError("'", value->name(),
                        "' depends on the length of the cache, and can't be given to each row of "
                        "a batch by its own positions; export the model with position_ids");
    }
    tables.emplace_back(table->rows, *axes);
  }

  Value* length = AddLength(decoder.tokens, builder);
  Value* positions = AddPositions(decoder, builder);
  for (size_t i = 0; i < readers.size(); ++i) {
    const auto& [table, axes] = tables[i];
    Value* rows = builder.Add({"Gather"},
                              {builder.Constant(table, readers[i]->name() + "_table"), positions});
    ReplaceValue(readers[i],
                 axes.empty() ? rows : builder.Add({"Unsqueeze"}, {rows, builder.Ints(axes)}));
  }
  if (decoder.positions) RemoveInput(decoder.positions, positions, builder);
  if (decoder.shared_positions) {
    Value* total = AddLength(decoder.mask, builder);
    RemoveInput(decoder.shared_positions,
                AddRange(builder.Add({"Sub"}, {total, length}), total, builder), builder);
  }
  return SortNodes(graph);
}

}  // namespace onnxmill::internal
