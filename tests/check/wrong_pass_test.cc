// Wrong passes, put into the real pipeline, must be caught, named, reproduced and rolled back.

#include <unistd.h>

#include <cstdlib>

#include "api/jobs/transform.h"
#include "api/jobs/verify.h"
#include "api/jobs/zoo/zoo.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "io/load.h"
#include "io/temporary_folder.h"
#include "passes/registry.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/edit.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr char kBert[] = "testdata/exports/tiny_bert.onnx";

// Spoils the model, and returns the name of the first tensor that is wrong for it.
using Sabotage = std::string (*)(Model&);

Value* Constant(Graph& graph, Tensor tensor) {
  return graph.AddInitializer(graph.model().FreshName("wrong"), std::move(tensor));
}

Node& First(const Model& model, std::string_view op_type) {
  const std::vector<Node*> nodes = model.graph().nodes();
  return **std::ranges::find(nodes, op_type, &Node::op_type);
}

// Keras's default in place of BERT's, in one of five norms.
std::string WrongEpsilon(Model& model) {
  Node& add = *First(model, "Sqrt").input(0)->producer();
  add.SetInput(add.input(0)->constant() ? 0 : 1,
               Constant(model.graph(), MakeScalar(DataType::kFloat, 1e-3)));
  return add.output()->name();
}

std::string IgnoreMask(Model& model) {
  Graph& graph = model.graph();
  Value* mask = graph.inputs()[1];
  const std::vector<Use> uses = mask->uses();
  Value* one = Constant(graph, MakeScalar(DataType::kInt64, 1));
  Value* ones = GraphBuilder(graph, graph.nodes()[0]).AddNamed("ones", {"Max"}, {mask, one});
  for (const Use& use : uses) use.node->SetInput(use.index, ones);
  const auto reads_values = [](const Use& use) { return !use.node->Is("Shape"); };
  return std::ranges::find_if(uses, reads_values)->node->output()->name();
}

std::string WrongAtBatchTwo(Model& model) {
  Graph& graph = model.graph();
  Node* tanh = &First(model, "Tanh");
  const auto add = [&](Operation operation, const std::vector<Value*>& inputs) {
    return GraphBuilder(graph, tanh).AddNamed("wrong", std::move(operation), inputs);
  };
  Value* batch =
      add({"Gather"}, {add({"Shape"}, {tanh->input(0)}), Constant(graph, MakeInts({0}))});
  Value* is_two = add({"Equal"}, {batch, Constant(graph, MakeInts({2}))});
  Value* offset = add({"Cast", {{"to", DataType::kFloat}}}, {is_two});
  tanh->SetInput(0, add({"Add"}, {tanh->input(0), offset}));
  return tanh->output()->name();
}

std::string Unloadable(Model& model) {
  Node& tanh = First(model, "Tanh");
  tanh.SetInput(0, model.graph().inputs()[0]);
  return "";
}

class WrongPassTest : public testing::Test {
 protected:
  // The pass runs after the first simplification, so that others come before and after it.
  void Inject(std::function<void(Model&)> spoil) {
    options.customize = [spoil = std::move(spoil)](Registry& registry) {
      const auto run = [spoil](Model& model, PassContext&) {
        spoil(model);
        return 1;
      };
      registry.passes.push_back({"wrong", "", run});
      const auto stage = std::ranges::find(registry.selected, true, &Stage::repeat);
      registry.selected.insert(stage + 1, {{"wrong"}});
    };
  }

  absl::Status Optimize(Sabotage sabotage,
                        CheckOptions::Policy policy = CheckOptions::Policy::kStrict) {
    Inject([this, sabotage](Model& model) { spoiled = sabotage(model); });
    options.check.policy = policy;
    return TransformFile(Job::kOptimize, kBert, output, options, report);
  }

  void ExpectCaught(Sabotage sabotage) {
    ASSERT_TRUE(WriteSmallFile(output, "the old result").ok());
    const absl::Status status = Optimize(sabotage);
    ASSERT_TRUE(absl::IsAborted(status)) << status;
    EXPECT_THAT(status.message(), HasSubstr("pass 'wrong' is the first to go wrong"));
    EXPECT_EQ(report.culprit.value().tensor, spoiled);
    EXPECT_EQ(ReadSmallFile(output).value(), "the old result");

    const std::string reproducer = report.culprit->reproducer;
    Options plain;
    plain.check.verify.data = reproducer;
    const Verification again =
        VerifyFiles(reproducer + "/before.onnx", reproducer + "/after.onnx", plain).value();
    EXPECT_EQ(again.verdict, Verdict::kMismatch) << again.reason;
    if (spoiled.empty()) return;
    EXPECT_THAT(again.reason, HasSubstr("the relative error is"));
    EXPECT_LE(LoadModel(reproducer + "/after.onnx")->model->graph().node_count(), 8);
  }

  ZooRow RunZooWith(std::function<void(Model&)> spoil) {
    Inject([spoil = std::move(spoil)](Model& model) {
      if (model.graph().inputs().size() == 3) spoil(model);
    });
    options.temp_dir = folder->path();
    options.check.zoo.jobs = 2;
    const ZooReport zoo = RunZoo({kBert, "testdata/exports/tiny_resnet.onnx"}, options).value();
    EXPECT_EQ(zoo.rows[1].status, RowStatus::kOk) << zoo.rows[1].message;
    EXPECT_THAT(ListFolder(folder->path()).value(), testing::Each(testing::StartsWith(".")));
    return zoo.rows[0];
  }

  std::unique_ptr<TemporaryFolder> folder = TemporaryFolder::Make().value();
  std::string output = folder->path() + "/out/model.onnx";
  Options options{.limits = {.threads = 1}};
  Report report;
  std::string spoiled;
};

TEST_F(WrongPassTest, WrongEpsilon) { ExpectCaught(WrongEpsilon); }

TEST_F(WrongPassTest, WrongOnlyOnPaddedInput) {
  ExpectCaught(IgnoreMask);
  EXPECT_THAT(report.culprit->reason, HasSubstr("padded"));
}

TEST_F(WrongPassTest, WrongOnlyAtBatchTwo) {
  ExpectCaught(WrongAtBatchTwo);
  EXPECT_THAT(report.culprit->reason, HasSubstr("batch=2"));
}

TEST_F(WrongPassTest, QuantizationHidesNoEarlierFault) {
  options.passes.quantize.int8 = true;
  options.passes.quantize.min_elements = 256;
  ExpectCaught(WrongEpsilon);
}

TEST_F(WrongPassTest, ResultThatDoesNotLoad) { ExpectCaught(Unloadable); }

TEST_F(WrongPassTest, RollbackGivesWhatThePipelineGivesWithoutThePass) {
  ASSERT_EQ(Optimize(WrongAtBatchTwo, CheckOptions::Policy::kRollback), absl::OkStatus());
  ASSERT_EQ(report.rolled_back.size(), 1);
  EXPECT_EQ(report.rolled_back[0].pass, "wrong");
  EXPECT_THAT(report.warnings, testing::Contains(HasSubstr("rolled back: pass 'wrong'")));
  const std::string plain = folder->path() + "/out/plain.onnx";
  ASSERT_TRUE(TransformFile(Job::kOptimize, kBert, plain, {}).ok());
  EXPECT_TRUE(ReadSmallFile(output).value() == ReadSmallFile(plain).value());
}

TEST_F(WrongPassTest, DryRunFindsThePassAndWritesNothing) {
  options.save.dry_run = true;
  EXPECT_THAT(Optimize(WrongEpsilon).message(),
              testing::AllOf(HasSubstr("pass 'wrong'"), Not(HasSubstr("reproducer"))));
  EXPECT_THAT(ListFolder(folder->path()).value(), testing::Each(testing::StartsWith(".")));
}

TEST_F(WrongPassTest, ZooNamesThePass) {
  const ZooRow row = RunZooWith(WrongEpsilon);
  EXPECT_EQ(row.status, RowStatus::kMismatch);
  EXPECT_THAT(row.message, HasSubstr("pass 'wrong'"));
}

TEST_F(WrongPassTest, ZooSurvivesACrash) {
  const ZooRow row = RunZooWith([](Model&) { std::abort(); });
  EXPECT_EQ(row.status, RowStatus::kCrash);
  EXPECT_THAT(row.message, HasSubstr("signal 6"));
}

TEST_F(WrongPassTest, ZooStopsAModelThatTakesTooMuchMemory) {
  if (std::getenv("ONNXMILL_TEST_SANITIZED")) GTEST_SKIP() << "a sanitizer takes memory of its own";
  options.check.zoo.memory_limit = 600 << 20;
  const ZooRow row = RunZooWith([](Model& model) {
    model.producer_name.assign(700 << 20, 'x');
    pause();
  });
  EXPECT_EQ(row.status, RowStatus::kOutOfMemory);
}

}  // namespace
}  // namespace onnxmill::internal
