#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

#include "check/calibration/calibration.h"
#include "check/samples/sample.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "io/file_system.h"
#include "io/temporary_folder.h"
#include "io/text.h"
#include "runtime/onnx_runtime.h"
#include "runtime/spawn.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::unique_ptr<Model> Parse(const std::string& graph, int ir_version = 8) {
  return ParseModelText(
             absl::StrCat("<ir_version: ", ir_version, ", opset_import: [\"\": 18]>", graph))
      .value();
}

Tensor Floats(const std::vector<double>& values) {
  return MakeTensor(DataType::kFloat, {std::ssize(values)}, values);
}

TEST(SpawnWorker, FromAFileThatIsGoneAtOnce) {
  const auto folder = TemporaryFolder::Make().value();
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
  const int pid = SpawnWorkerFromFile(ends[1], folder->path()).value();
  EXPECT_THAT(ListFolder(folder->path()).value(), testing::Each(testing::StartsWith(".")));
  close(ends[0]);
  close(ends[1]);
  int status = -1;
  EXPECT_EQ(waitpid(pid, &status, 0), pid);
  EXPECT_EQ(status, 0);
}

class RuntimeTest : public testing::Test {
 protected:
  std::unique_ptr<Calibration> CalibrateOn(const std::vector<Sample>& samples, const Model& model) {
    for (size_t i = 0; i < samples.size(); ++i)
      EXPECT_TRUE(WriteSample(samples[i], absl::StrCat(folder->path(), "/test_data_set_", i)).ok());
    return OpenCalibration(folder->path(), model, runtime).value();
  }

  std::unique_ptr<TemporaryFolder> folder = TemporaryFolder::Make().value();
  Resources resources{{.threads = 3}};
  OnnxRuntime runtime{{}, "", resources};
};

TEST_F(RuntimeTest, RunsAModelOfAnIrVersionThatTheLibraryRefuses) {
  const auto model = Parse("g (float[N] x) => (float[N] y) { y = Neg(x) }", 99);
  const auto outputs = runtime.Open(*model).value()->Run({{"x", Floats({1, -2})}}).value();
  EXPECT_THAT(*ToDoubles(outputs[0]), ElementsAre(-1, 2));
}

TEST_F(RuntimeTest, CarriesStringsAndSequences) {
  const auto model = Parse(R"(g (string[2] s, seq(float[N]) q) => (string[2] t, seq(float[N]) r) {
      t = Identity(s)  r = SequenceErase(q) })");
  const std::vector<NamedTensor> inputs = {
      {"s", Tensor::FromStrings({2}, {"", "ab"})}, {"q", Floats({1})}, {"q", Floats({2, 3})}};
  const auto session = runtime.Open(*model, OnnxRuntime::Mode::kParallel).value();
  const Outputs outputs = session->RunAny(inputs).value();
  EXPECT_THAT(*outputs[0][0].strings(), ElementsAre("", "ab"));
  EXPECT_THAT(outputs[1], ElementsAre(Floats({1})));
  EXPECT_THAT(session->Run(inputs).status().message(), HasSubstr("'r' is not a tensor"));
}

TEST_F(RuntimeTest, OneRunOfSeveralFailsAlone) {
  const auto model = Parse("g (float[2] x) => (float[2] y) { y = Neg(x) }");
  const std::vector<std::vector<NamedTensor>> inputs = {
      {{"x", Floats({1, 2})}}, {{"x", Floats({1})}}, {{"x", Floats({3, 4})}}};
  const auto outputs =
      runtime.Open(*model, OnnxRuntime::Mode::kRepeatable).value()->RunEach(inputs, {});
  EXPECT_THAT(outputs[0].value()[0], ElementsAre(Floats({-1, -2})));
  EXPECT_TRUE(absl::IsFailedPrecondition(outputs[1].status()));
  EXPECT_THAT(outputs[2].value()[0], ElementsAre(Floats({-3, -4})));
}

TEST_F(RuntimeTest, TellsAModelsFaultFromTheLibrarys) {
  const auto model = Parse("g (bfloat16[2] x) => (bfloat16[2] y) { y = MatMul(x, x) }");
  EXPECT_TRUE(absl::IsFailedPrecondition(runtime.Open(*model).status()));
  OnnxRuntime absent({.library = "absent.so"}, "", resources);
  EXPECT_TRUE(absl::IsUnavailable(absent.Open(*model).status()));
}

TEST_F(RuntimeTest, ObservesInputsOutputsAndTheBranchTaken) {
  const auto model = Parse(R"(g (float[1] x) => (float[1] y) <float[1] zero = {0}> {
      c = Greater(x, zero)
      y = If(c) <then_branch = a () => (float[1] p) { p = Add(x, x) },
                 else_branch = b () => (float[1] r) { q = Neg(x)  r = Add(q, q) }> })");
  const std::string before = ModelToText(*model, true).value();
  const Graph& graph = model->graph();
  const Node& branch = *graph.nodes()[1];
  const std::vector<const Value*> values = {graph.inputs()[0], graph.outputs()[0],
                                            branch.Subgraph("then_branch")->outputs()[0],
                                            branch.Subgraph("else_branch")->nodes()[0]->output()};
  const auto calibration = CalibrateOn(
      {{"", {{"x", Floats({1})}}}, {"", {{"", Floats({-3})}}}, {"", {{"x", Floats({2})}}}}, *model);
  std::vector<std::string> seen;
  const absl::Status status =
      calibration->Observe(*model, values, [&](int64_t sample, size_t index, const Tensor& tensor) {
        seen.push_back(absl::StrCat(sample, values[index]->name(), *ToScalar(tensor)));
        return absl::OkStatus();
      });
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_THAT(seen, ElementsAre("0x1", "0y2", "0p2", "1x-3", "1y6", "1q3", "2x2", "2y4", "2p4"));
  EXPECT_EQ(ModelToText(*model, true).value(), before);
}

TEST_F(RuntimeTest, MeasuresErrorAgainstOutputsTooLargeForMemory) {
  const auto times = [](const std::string& factor) {
    return Parse("g (float[1] x) => (float[N] y) <int64[1] n = {2500000}, float f = {" + factor +
                 "}> { m = Div(x, f)  y = Expand(m, n) }");
  };
  const auto reference = times("1");
  const auto calibration =
      CalibrateOn({{"", {{"x", Floats({1})}}}, {"", {{"x", Floats({3})}}}}, *reference);
  const auto recorded = calibration->Record(*reference, calibration->all_samples()).value();
  EXPECT_EQ(recorded->WorstError(*reference).value(), 0);
  EXPECT_NEAR(recorded->WorstError(*times("4")).value(), 0.75, 1e-9);
  EXPECT_EQ(recorded->WorstError(*times("0")).value(), INFINITY);
}

}  // namespace
}  // namespace onnxmill::internal
