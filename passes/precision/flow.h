#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "passes/precision/operators.h"
#include "toolkit/ir/model.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal::precision {

// Why a step keeps its type. Where several hold, the earliest counts.
enum class Reason {
  // Under these the step's constants keep their type too.
  kInterface,
  kExcluded,
  kUnknown,
  kQuantized,
  kExact,
  kQuotient,
  kNotAllowed,
  // Under these it may read a weight that is stored in the other type.
  kNoSuchForm,
  kRuntime,
  kConstantRange,
  kValueRange,
  kMeasuredRange,
  kStatistics,
  kCounts,
  kAuthorsChoice,
  kFewerCasts,
  kNone,
};

// Inputs and outputs that must change their type together: those of one node, those that carry one
// value into or out of a subgraph, or one input or output of the model.
struct Step {
  enum class Kind { kNode, kBorder, kInterface };

  Kind kind = Kind::kNode;
  Node* node = nullptr;  // For the interface, the main graph's exit.
  Role role = Role::kMoves;
  // What changes with the step.
  std::vector<Use> reads;
  std::vector<Value*> writes;
  // How numbers flow through it. These include what can't change, or takes any type.
  std::vector<Value*> sources;
  std::vector<Value*> results;
  Reason kept = Reason::kNone;

  // Whether this is a node, and one of these standard operators.
  bool Is(std::initializer_list<std::string_view> types) const {
    return kind == Kind::kNode && node->IsAnyOf(types);
  }
  // Whether this is a node, with any of these traits.
  bool Has(Traits traits) const { return kind == Kind::kNode && HasTrait(*node, traits); }
  void Keep(Reason reason) { kept = std::min(kept, reason); }
};

// A constant with fewer elements is copied where two types of it are needed; a larger one is
// stored once and read through a Cast.
inline constexpr int64_t kMinWeightElements = 1024;
inline bool IsWeight(const Value& value) {
  return value.constant() && value.constant()->element_count() >= kMinWeightElements;
}

template <typename Entry>
class ValueTable;

// The plan for changing one float type to another. It starts out changing every step whose schema
// allows it; analyses then keep steps back, and Retype carries out what is left. The model must not
// change in between.
//
// For --fp16 on y = Sqrt(MatMul(x, w)), with an analysis that keeps the Sqrt:
//
//   step          reads    writes   kept
//   input x                x        kInterface
//   MatMul        x, w     p
//   Sqrt          p        y        kStatistics
//   output y      y                 kInterface
//
// Retype converts w, whose only reader changes, and casts each value whose writer and reader
// differ: x to float16, and p back to float32.
class Flow {
 public:
  Flow(Model& model, ShapeAnalysis& shapes, DataType from, DataType to, bool convert_interface);

  Model& model() const { return model_; }
  DataType from() const { return from_; }
  DataType to() const { return to_; }
  // The type of a tensor, or of those in a sequence or an optional.
  DataType ElementOf(const Value* value) const;
  bool Holds(const Value* value) const { return ElementOf(value) == from_; }
  bool IsContainer(const Value* value) const { return shapes_.Of(value).container != nullptr; }

  // In running order.
  std::vector<Step>& steps() { return steps_; }
  const std::vector<Step>& steps() const { return steps_; }
  // These run an analysis to its fixed point. Going forward, `visit` derives the entries of a
  // step's results from those of its operands; going backward, the reverse. Where a loop carries a
  // changed entry back, the steps that depend on it are visited again. So `visit` must change each
  // entry only a few times.
  template <typename Entry>
  void Forward(const ValueTable<Entry>& table, absl::FunctionRef<void(Step&)> visit) {
    Solve(Direction::kForward, table, visit);
  }
  template <typename Entry>
  void Backward(const ValueTable<Entry>& table, absl::FunctionRef<void(Step&)> visit) {
    Solve(Direction::kBackward, table, visit);
  }

  // Null where the type can't change, and for a constant, which follows its readers.
  const Step* Writer(const Value& value) const;
  // Null where the type can't change, and where it doesn't matter.
  const Step* Reader(const Use& use) const;

  // No Cast can part steps that share a loop's variable or a sequence. Returns the index of the
  // first step of such a group.
  int GroupOf(const Step& step) const { return groups_[&step - steps_.data()]; }
  // Keeps each group whole of which a step is kept.
  void KeepGroupsWhole();

  // Masks beyond the range of the new type, which are clamped on their way into a fused attention.
  // Without `clamps_masks` there are none, and the attention is kept.
  bool clamps_masks = false;
  absl::flat_hash_set<const Value*> extreme_masks;
  // Constants that the new type can't hold.
  absl::flat_hash_set<const Value*> extreme_constants;

 private:
  enum class Direction { kForward, kBackward };

  template <typename Entry>
  void Solve(Direction direction, const ValueTable<Entry>& table,
             absl::FunctionRef<void(Step&)> visit) {
    ValueTable<Entry> seen = table;
    Sweep(direction, visit, [&](const Value* value) {
      return std::exchange(seen[value], table[value]) != table[value];
    });
  }
  // `has_changed` compares a value's entry with what it was when last asked.
  void Sweep(Direction direction, absl::FunctionRef<void(Step&)> visit,
             absl::FunctionRef<bool(const Value*)> has_changed);

  void AddGraph(const Graph& graph);
  void AddNode(Node& node);
  void AddPorts(Step& step, const Signature& signature);
  void DeduceTypes(const Node& node, const Signature& signature);
  void AddIf(Node& node);
  void AddIteration(Node& node, const Graph& body);
  int AddBorder(Node& node, const std::vector<Use>& reads, Value* write,
                const Signature::Slot* slot);
  void AddInterface(bool convert);
  int Add(Step step);
  bool Allows(const Signature::Slot* slot, const Value* value) const;
  void TieContainers();
  int FindGroup(int step);
  void Tie(int a, int b);

  Model& model_;
  ShapeAnalysis& shapes_;
  DataType from_;
  DataType to_;
  bool has_loops_ = false;
  std::vector<Step> steps_;
  std::vector<int> groups_;
  absl::flat_hash_map<const Value*, int> writers_;
  absl::flat_hash_map<std::pair<const Node*, int>, int> readers_;
  // Of unknown type to shape inference, but in a slot that shares its type with a known one.
  absl::flat_hash_set<const Value*> deduced_;
};

// A table with an entry for each value that a model has when the table is made.
template <typename Entry>
class ValueTable {
 public:
  ValueTable(const Flow& flow, const Entry& initial)
      : cells_(flow.model().value_id_limit(), {initial}) {}

  Entry& operator[](const Value* value) { return cells_[value->id()].entry; }
  const Entry& operator[](const Value* value) const { return cells_[value->id()].entry; }

 private:
  struct Cell {
    Entry entry;
  };
  std::vector<Cell> cells_;
};

}  // namespace onnxmill::internal::precision
