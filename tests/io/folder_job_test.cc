// Counts what the saves of a folder job look at, and changes the folder under them.

#include <atomic>

#include "api/jobs/folder/folder.h"
#include "io/load.h"
#include "io/temporary_folder.h"

namespace onnxmill::internal {
namespace {

// The real file system. Each path that is examined, and each name that is listed, is one look.
class CountingFileSystem final : public FileSystem {
 public:
  std::atomic<int64_t> looks = 0;

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) override {
    ++looks;
    return real_.Open(path);
  }
  absl::StatusOr<std::optional<FileInfo>> Stat(const std::string& path, Links links) override {
    ++looks;
    return real_.Stat(path, links);
  }
  absl::StatusOr<std::string> RealPath(const std::string& path) override {
    ++looks;
    return real_.RealPath(path);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& folder) override {
    auto names = real_.List(folder);
    if (names.ok()) looks += std::ssize(*names);
    return names;
  }
  absl::StatusOr<std::unique_ptr<File>> Create(const std::string& path) override {
    return real_.Create(path);
  }
  absl::StatusOr<bool> MakeFolder(const std::string& path, int permissions) override {
    return real_.MakeFolder(path, permissions);
  }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return real_.Rename(from, to);
  }
  absl::Status HardLink(const std::string& from, const std::string& to) override {
    return real_.HardLink(from, to);
  }
  absl::Status Remove(const std::string& path) override { return real_.Remove(path); }
  absl::StatusOr<int64_t> FreeBytes(const std::string& folder) override {
    return real_.FreeBytes(folder);
  }

 private:
  FileSystem& real_ = RealFileSystem();
};

class FolderJobTest : public testing::Test {
 protected:
  FolderJobTest() { options.save.external_data = ExternalData::kAlways; }

  std::string PathOf(std::string_view name) const { return JoinPath(top_->path(), name); }

  // Writes in/0.onnx and so on, each with a weight that is large enough for a data file.
  void WriteModels(int count, int value) const {
    std::string text = absl::StrCat(R"(<ir_version: 8, opset_import: ["" : 17]>
        g (float[300] x) => (float[300] y) <float[300] w = {)",
                                    value);
    for (int i = 1; i < 300; ++i) text += ", 0";
    ASSERT_TRUE(WriteSmallFile(PathOf("m.onnxtxt"), text + "}> { y = Add(x, w) }").ok());
    Resources resources({.threads = 1});
    const LoadedModel loaded = LoadModel(PathOf("m.onnxtxt")).value();
    for (int i = 0; i < count; ++i)
      ASSERT_TRUE(
          SaveModel(*loaded.model, PathOf(absl::StrCat("in/", i, ".onnx")), {}, resources).ok());
  }

  void Convert() const {
    const BatchReport report =
        TransformBatch(Job::kConvert, {PathOf("in")}, PathOf("out"), options).value();
    EXPECT_THAT(report.failures, testing::IsEmpty());
  }

  int64_t LooksOfARerun(int count) {
    WriteModels(count, 1);
    Convert();
    files.looks = 0;
    Convert();
    return files.looks;
  }

  CountingFileSystem files;
  Options options;

 private:
  std::unique_ptr<TemporaryFolder> top_ = TemporaryFolder::Make(testing::TempDir()).value();
};

// Four times the models take four times the looks. Quadratic work would take nearly sixteen.
TEST_F(FolderJobTest, ARerunIsLinearInTheModels) {
  options.save.file_system = &files;
  const int64_t few = LooksOfARerun(8);
  EXPECT_LE(LooksOfARerun(32), 5 * few);
}

TEST_F(FolderJobTest, SoIsARerunThatSharesWeights) {
  options.save.file_system = &files;
  options.share_weights = true;
  const int64_t few = LooksOfARerun(8);
  EXPECT_LE(LooksOfARerun(32), 5 * few);
}

TEST_F(FolderJobTest, ACopyThatIsMadeDuringTheJobKeepsItsWeights) {
  WriteModels(3, 1);
  Convert();
  const std::string old_data = ReadSmallFile(PathOf("out/2.onnx.data")).value();
  WriteModels(3, 2);
  options.save.before_publish = [&](const std::string& path) {
    if (NameOf(path) != "1.onnx") return absl::OkStatus();
    const std::string copy = ReadSmallFile(PathOf("out/2.onnx")).value();
    // The file system's clock is coarse, and a person is not quicker than it.
    const int64_t before = FindFile(PathOf("out"))->modified_ns;
    absl::Status status;
    while (status.ok() && FindFile(PathOf("out"))->modified_ns == before)
      status = WriteSmallFile(PathOf("out/2.bak"), copy);
    return status;
  };
  Convert();
  EXPECT_EQ(ReadSmallFile(PathOf("out/2.onnx.data")).value(), old_data);
  EXPECT_NE(ReadSmallFile(PathOf("out/2.onnx.2.data")).value(), old_data);
}

}  // namespace
}  // namespace onnxmill::internal
