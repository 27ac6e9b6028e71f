#include "passes/precision/placement.h"

#include <algorithm>

#include "passes/precision/min_cut.h"
#include "toolkit/ir/walk.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal::precision {
namespace {

constexpr int kHalf = MinCut::kSource;
constexpr int kFloat = MinCut::kSink;

// Saving one cast is worth one cheap operator in float32, and saving two is worth three.
constexpr int64_t kCostOfCast = 1000;
constexpr int64_t kCostOfLightStepInFloat = 600;
// Who asks for half precision expects casts at the model's border.
constexpr int64_t kCostOfInterfaceCast = 2;
// A comparison reads the unrounded value where both are at hand.
constexpr int64_t kCostOfTestInHalf = 1;

bool MustBeHalf(const Step& step) {
  if (step.kind == Step::Kind::kInterface) return true;
  if (step.role == Role::kHeavy || step.role == Role::kNormalizes) return true;
  return std::ranges::any_of(step.sources, [](const Value* it) { return IsWeight(*it); });
}

class Placement {
 public:
  Placement(Flow& flow, Aim aim) : flow_(flow), aim_(aim) {}

  void Run() {
    AddGroups();
    for (const Graph* graph : AllGraphs(flow_.model().graph())) {
      for (const Value* value : DefinedValues(*graph)) {
        if (flow_.Holds(value) && (!value->constant() || IsWeight(*value))) AddValue(*value);
      }
    }
    const std::vector<bool> is_float = std::move(cut_).SinkSide();
    for (Step& step : flow_.steps()) {
      if (is_float[VertexOf(&step)] || IsUpcast(flow_, step)) step.Keep(Reason::kFewerCasts);
    }
  }

 private:
  int VertexOf(const Step* step) const { return step ? vertices_[flow_.GroupOf(*step)] : kFloat; }

  void AddGroups() {
    vertices_.assign(flow_.steps().size(), -1);
    for (const Step& step : flow_.steps()) {
      int& vertex = vertices_[flow_.GroupOf(step)];
      if (step.kept != Reason::kNone) {
        vertex = kFloat;
      } else if (aim_ == Aim::kMostHalf && MustBeHalf(step)) {
        vertex = kHalf;
      } else if (vertex < 0) {
        vertex = cut_.AddVertex();
      }
    }
    for (const Step& step : flow_.steps()) {
      const int vertex = VertexOf(&step);
      if (aim_ != Aim::kMostHalf || vertex == kHalf || vertex == kFloat) continue;
      if (step.role == Role::kTests) {
        cut_.AddEdge(vertex, kFloat, kCostOfTestInHalf);
      } else if (step.role != Role::kMoves) {
        cut_.AddEdge(kHalf, vertex, kCostOfLightStepInFloat);
      }
    }
  }

  // One cast serves all the readers of a value, and is needed unless they and its writer agree.
  void AddValue(const Value& value) {
    std::vector<int> parties;
    bool is_interface = false;
    const auto add = [&](const Step* step) {
      parties.push_back(step && IsUpcast(flow_, *step) ? kHalf : VertexOf(step));
      is_interface |= step && step->kind == Step::Kind::kInterface;
    };
    if (!value.constant()) add(flow_.Writer(value));
    for (const Use& use : value.uses()) {
      if (CastTarget(*use.node) == flow_.to()) {
        parties.push_back(kHalf);
      } else if (!TakesAnyType(use) || value.constant()) {
        add(flow_.Reader(use));
      }
    }
    std::ranges::sort(parties);
    parties.erase(std::ranges::unique(parties).begin(), parties.end());
    if (parties.size() < 2) return;

    const int any_half = cut_.AddVertex();
    const int all_half = cut_.AddVertex();
    cut_.AddEdge(any_half, all_half,
                 is_interface && aim_ == Aim::kMostHalf ? kCostOfInterfaceCast : kCostOfCast);
    for (const int party : parties) {
      cut_.AddEdge(party, any_half, MinCut::kUncuttable);
      cut_.AddEdge(all_half, party, MinCut::kUncuttable);
    }
  }

  Flow& flow_;
  Aim aim_;
  MinCut cut_;
  std::vector<int> vertices_;  // By group.
};

}  // namespace

void PlaceCasts(Flow& flow, Aim aim) {
  flow.KeepGroupsWhole();
  Placement(flow, aim).Run();
}

bool IsUpcast(const Flow& flow, const Step& step) {
  return step.Is({"Cast"}) && flow.ElementOf(step.node->input(0)) == flow.to();
}

}  // namespace onnxmill::internal::precision
