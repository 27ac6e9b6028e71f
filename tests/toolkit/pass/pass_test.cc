#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/toolkit/text_model.h"
#include "toolkit/pass/manager.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Pass Turn(const char* from, const char* to) {
  const auto match = [to](const Node& node, MatchContext&) {
    return ReplaceWith(node, {to}, {node.input(0)});
  };
  return PatternPass(std::string(from) + "-to-" + to, "", {{{from}, match}});
}

class PassTest : public ::testing::Test {
 protected:
  absl::StatusOr<std::vector<PassStatistics>> Run(const std::vector<Pass>& passes,
                                                  const PassHooks& hooks = {}) {
    Stage stage{.repeat = true};
    for (const Pass& pass : passes) stage.passes.push_back(pass.name);
    return RunPipeline({stage}, passes, *model_, context_, hooks);
  }

  std::unique_ptr<Model> model_ =
      ParseGraph("g (float[2] x) => (float[2] y) { a = Relu (x) y = Relu (a) }");
  Resources resources_;
  PassContext context_{.resources = resources_};
};

TEST_F(PassTest, RepeatsToAFixedPointAndKeepsNames) {
  std::vector<std::string> changed;
  const auto record = [&](const Pass& pass, const Model&) {
    changed.push_back(pass.name);
    return absl::OkStatus();
  };
  const auto statistics =
      Run({Turn("Abs", "Neg"), Turn("Relu", "Abs")}, {.after_change = record}).value();
  EXPECT_EQ(Listing(*model_), "a=Neg(x) y=Neg(a)");
  EXPECT_THAT(changed, ElementsAre("Relu-to-Abs", "Abs-to-Neg"));
  EXPECT_EQ(statistics[0].changes, 2);
  EXPECT_EQ(statistics[0].runs, 3);
}

TEST_F(PassTest, StopsPassesThatUndoEachOther) {
  EXPECT_EQ(Run({Turn("Relu", "Abs"), Turn("Abs", "Relu")}).value()[0].runs, 25);
}

TEST_F(PassTest, ReportsAPatternThatNeverSettles) {
  const absl::Status status = Run({Turn("Relu", "Relu")}).status();
  EXPECT_TRUE(absl::IsInternal(status));
  EXPECT_THAT(status.message(), HasSubstr("pass 'Relu-to-Relu': rewriting does not settle"));
}

TEST_F(PassTest, NamesThePassThatBreaksTheModel) {
  EXPECT_THAT(Run({Turn("Abs", "Neg"), Turn("Relu", "Add")}).status().message(),
              HasSubstr("pass 'Relu-to-Add' broke the model"));
}

TEST_F(PassTest, SharesEqualConstantsAndDropsUnusedSteps) {
  const auto match = [](const Node& node, MatchContext&) {
    Patch patch;
    patch.Add({"Neg"}, {node.input(0)});
    const Ref zero = patch.Constant(MakeScalar(DataType::kFloat, 0), "zero");
    return ReplaceWith(node, {"Max"}, {node.input(0), zero}, std::move(patch));
  };
  ASSERT_TRUE(Run({PatternPass("expand-relu", "", {{{"Relu"}, match}})}).ok());
  EXPECT_EQ(Listing(*model_), "a=Max(x,zero) y=Max(a,zero)");
}

TEST_F(PassTest, RefusesToMoveAnOuterValueIntoABranch) {
  model_ = ParseGraph(R"(g (float[2] x, bool c) => (float[2] a, float[2] y) {
    a = Relu (x)
    y = If (c) <then_branch = t () => (float[2] p) { p = Neg (a) }, else_branch = e () => (float[2] q) { q = Abs (x) }>
  })");
  const auto match = [](const Node& node, MatchContext&) {
    Patch patch;
    patch.Replace(node.input(0), patch.Add({"Abs"}, {node.input(0)->producer()->input(0)}));
    return Rewrite(std::move(patch));
  };
  EXPECT_EQ(Run({PatternPass("misplace", "", {{{"Neg"}, match}})}).value()[0].changes, 0);
}

TEST_F(PassTest, CountsRefusals) {
  const auto match = [](const Node&, MatchContext&) { return Decline("no"); };
  EXPECT_EQ(Run({PatternPass("refuse", "", {{{"Relu"}, match}})}).value()[0].declined_matches, 2);
}

TEST_F(PassTest, LeavesAnOpsetNewerThanOursAlone) {
  model_->SetOpset("", 999);
  EXPECT_EQ(Run({Turn("Relu", "Abs")}).value()[0].changes, 0);
}

}  // namespace
}  // namespace onnxmill::internal
