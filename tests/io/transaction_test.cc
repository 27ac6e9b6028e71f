// Fails every step of a save in turn, and cuts the power at each.

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "io/save.h"
#include "io/temporary_folder.h"
#include "io/text.h"
#include "io/write/journal.h"
#include "runtime/onnx_runtime.h"
#include "tests/io/memory_file_system.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using testing::AnyOf;
using testing::HasSubstr;
using Files = MemoryFileSystem;

constexpr char kPath[] = "/models/out/model.onnx";
constexpr char kAbsent[] = "no file";

Resources& OneThread() {
  static Resources resources({.threads = 1});
  return resources;
}

// y = a + b. Each has all its elements equal to `number`, so a mixture of two models shows.
std::unique_ptr<Model> MakeModel(double number, bool nested) {
  const char* body = nested ? R"(<float a = {0}> { y = If(flag) <
      then_branch = t () => (float[300] p) <float b = {0}> { p = Add(a, b) },
      else_branch = e () => (float[300] q) { q = Neg(a) }> })"
                            : "<float a = {0}, float b = {0}> { y = Add(a, b) }";
  auto model = ParseModelText(absl::StrCat(R"(<ir_version: 8, opset_import: ["" : 17]>
      g (bool flag) => (float[300] y) )",
                                           body))
                   .value();
  model->metadata.doc = absl::StrCat("model ", number);
  for (const Graph* graph : AllGraphs(*model)) {
    for (const Value* value : graph->initializers()) {
      const std::vector<double> elements(300, value->name() == "a" ? number : 10 * number);
      value->initializer()->tensor = MakeTensor(DataType::kFloat, {300}, elements);
    }
  }
  return model;
}

std::string Whole(int number) { return absl::StrCat("model ", number, " gives ", 11 * number); }

// Opens the files as a deployment would, on the real file system, with the same hard links.
absl::StatusOr<double> RunDeployed(const Files& files, const Model& model) {
  MILL_ASSIGN_OR_RETURN(const auto folder, TemporaryFolder::Make(testing::TempDir()));
  std::map<uint64_t, std::string> written;
  for (const auto& [name, listed] : files.Listing()) {
    const std::string path = folder->path() + name;
    if (listed.is_folder) {
      MILL_RETURN_IF_ERROR(MakeFolders(path).status());
    } else if (const auto [first, is_new] = written.try_emplace(listed.inode, path); is_new) {
      MILL_ASSIGN_OR_RETURN(const auto file, RealFileSystem().Create(path));
      MILL_RETURN_IF_ERROR(file->WriteAt(0, listed.contents));
    } else {
      MILL_RETURN_IF_ERROR(RealFileSystem().HardLink(first->second, path));
    }
  }
  OnnxRuntime runtime({}, "", OneThread());
  MILL_ASSIGN_OR_RETURN(const auto session, runtime.OpenAsDeployed(folder->path() + kPath, model));
  MILL_ASSIGN_OR_RETURN(const auto outputs,
                        session->Run({{"flag", MakeScalar(DataType::kBool, 1)}}));
  return ToUniform(outputs[0]).value_or(-1);
}

// What the output path opens as, in onnxmill and in ONNX Runtime.
std::string Opened(Files& files) {
  if (!FindFile(kPath, files)) return kAbsent;
  const auto loaded = LoadModel(kPath, {.file_system = &files});
  if (!loaded.ok()) return std::string(loaded.status().message());
  for (const std::string& warning : loaded->warnings) {
    // The old sidecar goes only after a model that needs none is in place.
    if (!absl::StrContains(warning, "the model does not name it")) return warning;
  }
  double sum = 0;
  for (const Graph* graph : AllGraphs(*loaded->model)) {
    for (const Value* value : graph->initializers())
      sum += ToUniform(*value->constant()).value_or(-1);
  }
  // States that differ only in files that the model does not name need not be run again.
  static std::set<std::string> passed;
  std::string state;
  const auto listing = files.Listing();
  for (const SourceFile& file : loaded->files) {
    absl::StrAppend(&state, listing.at(file.path).link_count, listing.at(file.path).contents);
  }
  if (!passed.contains(state)) {
    const absl::StatusOr<double> result = RunDeployed(files, *loaded->model);
    if (!result.ok()) return absl::StrCat("ONNX Runtime: ", result.status().message());
    if (*result != sum) return absl::StrCat("ONNX Runtime gives ", *result, ", not ", sum);
    passed.insert(state);
  }
  return absl::StrCat(loaded->model->metadata.doc, " gives ", sum);
}

std::set<std::string> Paths(const Files& files) {
  std::set<std::string> paths;
  for (const auto& [path, listed] : files.Listing()) {
    paths.insert(listed.is_folder || listed.link_count == 1 ? path : path + " (linked)");
  }
  return paths;
}

struct Layout {
  std::string name;
  SaveOptions options;
  bool nested = false;
  bool has_hard_links = true;
};

const Layout kOneFile = {"one file"};
const Layout kPair = {"a pair", {.external_data = ExternalData::kAlways}};
const Layout kShards = {"shards", {.shard_size = 1500, .metadata = MetadataMode::kSplit}};
const Layout kNested = {"subgraphs", {.external_data = ExternalData::kAlways}, true};
const Layout kNoLinks = {"no hard links", {.external_data = ExternalData::kAlways}, false, false};

absl::Status Save(const Model& model, const Layout& layout, Files& files, Resources& resources,
                  std::vector<SourceFile> inputs = {}) {
  SaveOptions options = layout.options;
  options.file_system = &files;
  options.inputs = std::move(inputs);
  return SaveModel(model, kPath, options, resources).status();
}

struct Scenario {
  const Layout* old_layout;  // Null for a fresh path.
  const Layout* layout;
  bool over_input = false;
};

class TransactionTest : public testing::TestWithParam<Scenario> {
 protected:
  std::unique_ptr<Files> Prepare() const {
    auto files = std::make_unique<Files>();
    files->has_hard_links = GetParam().layout->has_hard_links;
    files->Put("/models/notes.txt", "not ours");
    if (const Layout* old = GetParam().old_layout) {
      EXPECT_EQ(Save(*MakeModel(1, old->nested), *old, *files, OneThread()), absl::OkStatus());
      files->Put(absl::StrCat(kPath, ".data.bak"), "not ours");
    }
    return files;
  }

  // Over the input, the new weights are computed from the very files that are being replaced.
  absl::Status SaveNew(Files& files, Resources& resources = OneThread()) const;

  static std::string Old() { return GetParam().old_layout ? Whole(1) : kAbsent; }

  std::set<std::string> PathsAfterACleanSave() const {
    const auto files = Prepare();
    EXPECT_EQ(SaveNew(*files), absl::OkStatus());
    return Paths(*files);
  }

  void ExpectTheNextSaveToClearUp(Files& files, const std::set<std::string>& clean) const {
    const Layout& layout = *GetParam().layout;
    files.before_change = nullptr;
    ASSERT_EQ(Save(*MakeModel(3, layout.nested), layout, files, OneThread()), absl::OkStatus());
    EXPECT_EQ(Opened(files), Whole(3));
    EXPECT_EQ(Paths(files), clean);
  }
};

absl::Status TransactionTest::SaveNew(Files& files, Resources& resources) const {
  const Layout& layout = *GetParam().layout;
  if (!GetParam().over_input) return Save(*MakeModel(2, layout.nested), layout, files, resources);
  MILL_ASSIGN_OR_RETURN(const LoadedModel loaded, LoadModel(kPath, {.file_system = &files}));
  loaded.model->metadata.doc = "model 2";
  for (const Graph* graph : AllGraphs(*loaded.model)) {
    for (const Value* value : graph->initializers()) {
      Tensor& tensor = value->initializer()->tensor;
      tensor = Scaled(tensor, MakeTensor(DataType::kFloat, {1}, {2}));
    }
  }
  return Save(*loaded.model, layout, files, resources, loaded.files);
}

TEST_P(TransactionTest, AnyOneStepMayFail) {
  const std::set<std::string> clean = PathsAfterACleanSave();
  std::set<std::string> failed_kinds;
  for (int failing = 0;; ++failing) {
    const auto files = Prepare();
    const std::set<std::string> before = Paths(*files);
    int step = 0;
    files->before_change = [&](std::string_view operation) {
      if (step++ != failing) return absl::OkStatus();
      failed_kinds.emplace(operation);
      return IoError("the disk failed");
    };
    const absl::Status status = SaveNew(*files);
    if (step <= failing) break;
    SCOPED_TRACE(absl::StrCat("step ", failing, ": ", status.message()));
    EXPECT_TRUE(status.ok() || absl::IsUnavailable(status));
    const bool is_new = status.ok() || absl::StrContains(status.message(), "new model is in place");
    EXPECT_EQ(Opened(*files), is_new ? Whole(2) : Old());
    if (!is_new) {
      // A folder that was made, and synced, for the output may stay.
      std::set<std::string> after = Paths(*files);
      if (!before.contains(FolderOf(kPath))) after.erase(FolderOf(kPath));
      EXPECT_EQ(after, before);
    }
    for (const auto& cut : files->AfterPowerCuts())
      EXPECT_THAT(Opened(*cut), AnyOf(Old(), Whole(2)));
    ExpectTheNextSaveToClearUp(*files, clean);
  }
  EXPECT_THAT(failed_kinds, testing::IsSupersetOf({"write", "sync", "rename"}));
}

TEST_P(TransactionTest, AKillOrAPowerCutMayComeAtAnyStep) {
  const std::set<std::string> clean = PathsAfterACleanSave();
  const auto files = Prepare();
  std::vector<std::unique_ptr<Files>> killed;
  std::vector<std::unique_ptr<Files>> cut;
  files->before_change = [&](std::string_view /*operation*/) {
    killed.push_back(files->AfterKill());
    std::ranges::move(files->AfterPowerCuts(), std::back_inserter(cut));
    return absl::OkStatus();
  };
  ASSERT_EQ(SaveNew(*files), absl::OkStatus());
  for (const auto& after : files->AfterPowerCuts()) EXPECT_EQ(Opened(*after), Whole(2));
  for (const auto& after : cut) EXPECT_THAT(Opened(*after), AnyOf(Old(), Whole(2)));
  std::set<std::string> seen;
  for (size_t step = 0; step < killed.size(); ++step) {
    SCOPED_TRACE(absl::StrCat("killed at step ", step));
    seen.insert(Opened(*killed[step]));
    // The run that clears up may be cut off too.
    Files& next = *killed[step];
    std::vector<std::unique_ptr<Files>> again;
    const auto copy = next.AfterKill();
    copy->before_change = [&](std::string_view operation) {
      if (operation == "sync") std::ranges::move(copy->AfterPowerCuts(), std::back_inserter(again));
      return absl::OkStatus();
    };
    const Layout& layout = *GetParam().layout;
    if (step % 3 == 0) {
      ASSERT_EQ(Save(*MakeModel(3, layout.nested), layout, *copy, OneThread()), absl::OkStatus());
    }
    for (const auto& after : again) EXPECT_THAT(Opened(*after), AnyOf(Old(), Whole(2), Whole(3)));
    ExpectTheNextSaveToClearUp(next, clean);
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAre(Old(), Whole(2)));
}

TEST_P(TransactionTest, AFullDiskOrAnInterruptLeavesNothing) {
  for (const bool interrupt : {false, true}) {
    for (int last = 0;; ++last) {
      const auto files = Prepare();
      const std::set<std::string> before = Paths(*files);
      int step = 0;
      Resources resources({.threads = 1, .is_cancelled = [&] { return interrupt && step > last; }});
      files->before_change = [&](std::string_view operation) {
        const bool takes_space =
            operation != "remove" && operation != "sync" && operation != "rename";
        return step++ >= last && takes_space && !interrupt ? IoError("full") : absl::OkStatus();
      };
      const absl::Status status = SaveNew(*files, resources);
      EXPECT_EQ(Opened(*files), status.ok() ? Whole(2) : Old());
      if (status.ok()) {
        EXPECT_GT(last, 3);
        break;
      }
      EXPECT_EQ(Paths(*files), before) << status;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Scenarios, TransactionTest,
    testing::Values(Scenario{nullptr, &kOneFile}, Scenario{nullptr, &kShards},
                    Scenario{&kOneFile, &kOneFile}, Scenario{&kOneFile, &kPair},
                    Scenario{&kPair, &kPair}, Scenario{&kShards, &kOneFile},
                    Scenario{&kNested, &kNested}, Scenario{&kPair, &kNoLinks},
                    Scenario{&kOneFile, &kOneFile, true}, Scenario{&kPair, &kPair, true},
                    Scenario{&kShards, &kShards, true}, Scenario{&kShards, &kPair, true},
                    Scenario{&kNested, &kNested, true}),
    [](const testing::TestParamInfo<Scenario>& info) {
      const Scenario& it = info.param;
      return absl::StrReplaceAll(
          absl::StrCat(it.layout->name, " over ", it.old_layout ? it.old_layout->name : "nothing",
                       it.over_input ? " in place" : ""),
          {{" ", "_"}});
    });

TEST(Transaction, ChecksFreeSpaceBeforeItWrites) {
  Files files;
  files.free_bytes = 4096;
  files.before_change = [](std::string_view operation) {
    EXPECT_THAT(operation, AnyOf("mkdir", "remove"));
    return absl::OkStatus();
  };
  const absl::Status status = Save(*MakeModel(1, false), kPair, files, OneThread());
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_THAT(status.message(), HasSubstr("needs 8"));
  EXPECT_THAT(Paths(files), testing::IsEmpty());
}

TEST(Transaction, TheHookSeesTheWholeModelAndCanStopTheSave) {
  Files files;
  ASSERT_EQ(Save(*MakeModel(1, false), kShards, files, OneThread()), absl::OkStatus());
  const std::set<std::string> before = Paths(files);
  Layout checked = kShards;
  checked.options.before_publish = [&](const std::string& path) -> absl::Status {
    MILL_ASSIGN_OR_RETURN(const LoadedModel loaded, LoadModel(path, {.file_system = &files}));
    return CheckFailure(loaded.model->metadata.doc, " in ", loaded.files.size(), " files");
  };
  EXPECT_EQ(Save(*MakeModel(2, false), checked, files, OneThread()),
            CheckFailure("model 2 in 4 files"));
  EXPECT_EQ(Opened(files), Whole(1));
  EXPECT_EQ(Paths(files), before);
}

TEST(Transaction, LeavesTheWorkOfARunningSaveAlone) {
  Files files;
  Layout outer = kPair;
  outer.options.before_publish = [&](const std::string& /*path*/) {
    return Save(*MakeModel(1, false), kPair, files, OneThread());
  };
  ASSERT_EQ(Save(*MakeModel(2, false), outer, files, OneThread()), absl::OkStatus());
  EXPECT_EQ(Opened(files), Whole(2));
  EXPECT_THAT(Paths(files), testing::SizeIs(4));
}

TEST(Journal, ReadsVersion1AndRefusesNewerOnes) {
  const std::string text = ReadSmallFile("testdata/formats/journal_version_1.txt").value();
  const io::Journal journal = io::ParseJournal(text).value();
  EXPECT_THAT(journal.models, testing::ElementsAre("model.onnx"));
  ASSERT_EQ(journal.candidates.size(), 2);
  EXPECT_EQ(journal.candidates[1].name, "tab\there.onnx.meta");
  EXPECT_EQ(io::FormatJournal(journal), text);
  EXPECT_EQ(io::ParseJournal(text.substr(0, text.size() - 2))->candidates.size(), 1);
  EXPECT_TRUE(io::ParseJournal("onnxmill journal 1\nfile\t../x\t1\t1\t1\n")->candidates.empty());
  EXPECT_FALSE(io::ParseJournal("onnxmill journal 2\n").ok());
}

}  // namespace
}  // namespace onnxmill::internal
