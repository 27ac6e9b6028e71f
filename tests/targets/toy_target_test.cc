// All that a new target takes, in one file: a made-up runtime with an attention operator and a Gelu
// of its own, and without a float16 Tanh.

#include "api/jobs/transform.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "io/load.h"
#include "passes/fusion/support.h"
#include "passes/precision/support.h"
#include "targets/standard.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

using testing::Contains;
using testing::Field;
using testing::Key;
using testing::Not;
using testing::Pair;

constexpr char kDomain[] = "example.toy";

class ToyFusion : public FusionSupport {
 public:
  bool HasAttention(int64_t) const override { return true; }

  Rewrite LowerAttention(AttentionBlock& block) const override {
    if (auto refusal = block.Prepare({.groups_heads = false, .extends_cache = false}))
      return *refusal;
    return block.Finish({"Attend", {{"causal", block.IsCausal() ? 1 : 0}}, kDomain},
                        {block.AddQueries(Layout::kSplit), block.AddKeys(Layout::kSplit),
                         block.AddValues(Layout::kSplit), block.AddBias()},
                        Layout::kSplit);
  }

  std::optional<Operation> ChooseActivation(const Activation& activation,
                                            FusionContext&) const override {
    if (activation.gate != Activation::Gate::kExact) return std::nullopt;
    return Operation{"Gelu", {}, kDomain};
  }
};

class ToyFloats : public precision::FloatSupport {
 public:
  void KeepUnrunnable(precision::Flow& flow) const override {
    for (precision::Step& step : flow.steps()) {
      if (step.Is({"Tanh"})) step.Keep(precision::Reason::kRuntime);
    }
  }
};

class ToyKernels : public KernelSupport {
 public:
  RuntimeNeeds Check(const Model& model, ShapeAnalysis&) const override {
    const bool attends = std::ranges::count(AllNodes(model.graph()), "Attend", &Node::op_type) > 0;
    return attends ? RuntimeNeeds{"2", "for Attend"} : RuntimeNeeds{"1", "the first"};
  }
};

class ToyTargetTest : public testing::Test {
 protected:
  ToyTargetTest() {
    target.kernels = &kernels;
    target.fusion = &fusion;
    target.floats = &floats;
    target.last_passes = {{"sign", "Say what the model is for", [](Model& model, PassContext&) {
                             model.graph().name = "for toy";
                             return int64_t{1};
                           }}};
    options.passes.goal.target = &target;
  }

  void Run(Job job) {
    absl::StatusOr<LoadedModel> bert = LoadModel("testdata/exports/tiny_bert.onnx");
    ASSERT_TRUE(bert.ok()) << bert.status();
    Resources resources({});
    const absl::Status status = TransformModel(job, *bert, options, resources, report);
    ASSERT_TRUE(status.ok()) << status;
    model = std::move(bert->model);
  }

  ToyKernels kernels;
  ToyFusion fusion;
  ToyFloats floats;
  Target target = StandardTarget("toy", "Toy");
  Options options;
  Report report;
  std::unique_ptr<Model> model;
};

TEST_F(ToyTargetTest, GetsItsOwnOperators) {
  ASSERT_NO_FATAL_FAILURE(Run(Job::kOptimize));
  EXPECT_THAT(report.after.operators, Contains(Pair("example.toy.Attend", 2)));
  EXPECT_THAT(report.after.operators, Contains(Pair("example.toy.Gelu", 2)));
  EXPECT_THAT(report.after.operators, Not(Contains(Key("Softmax"))));
  EXPECT_EQ(report.after.opset, report.before.opset);
  EXPECT_EQ(OpsetVersion(model->opsets, kDomain), 1);
  EXPECT_EQ(model->graph().name, "for toy");
  ASSERT_TRUE(report.least_runtime);
  EXPECT_EQ(report.least_runtime.value_or(LeastRuntime()).version, "2");
}

TEST_F(ToyTargetTest, KeepsWhatItCannotRunInFloat16) {
  options.passes.precision.fp16 = true;
  ASSERT_NO_FATAL_FAILURE(Run(Job::kConvert));
  EXPECT_THAT(report.notes, Contains(Field(&Note::text, "Toy can't run it in float16")));
  ShapeAnalysis shapes;
  for (const Node* node : AllNodes(model->graph())) {
    if (!node->IsAnyOf({"MatMul", "Tanh"})) continue;
    EXPECT_EQ(shapes.Of(node->output()).type,
              node->Is("Tanh") ? DataType::kFloat : DataType::kFloat16);
  }
  EXPECT_EQ(report.least_runtime.value_or(LeastRuntime()).version, "1");
}

}  // namespace
}  // namespace onnxmill::internal
