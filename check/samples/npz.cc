#include "check/samples/npz.h"

#include <miniz/miniz.h>

#include "absl/strings/match.h"
#include "check/samples/npy.h"
#include "io/weights.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr std::string_view kEnding = ".npy";
constexpr uint64_t kMaxDeflateRatio = 1032;

// A ZIP file, of which miniz reads the list of members and then only those that are asked for.
class Archive {
 public:
  explicit Archive(std::shared_ptr<const ByteSource> file) : file_(std::move(file)) {
    zip_.m_pIO_opaque = this;
    zip_.m_pRead = [](void* self, mz_uint64 offset, void* out, size_t count) {
      return static_cast<Archive*>(self)->ReadAt(offset, count, out) ? count : 0;
    };
  }
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive() { mz_zip_reader_end(&zip_); }

  // Call once, and first.
  absl::StatusOr<std::vector<std::string>> ReadNames() {
    if (!mz_zip_reader_init(&zip_, file_->size(), MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY))
      return Failure("it is not an .npz file from numpy.savez, or is cut short");
    std::vector<std::string> names(mz_zip_reader_get_num_files(&zip_));
    for (mz_uint i = 0; i < names.size(); ++i) {
      const mz_uint size_with_zero = mz_zip_reader_get_filename(&zip_, i, nullptr, 0);
      names[i].resize(size_with_zero - 1);
      mz_zip_reader_get_filename(&zip_, i, names[i].data(), size_with_zero);
    }
    return names;
  }

  absl::StatusOr<Tensor> ReadArray(mz_uint index) {
    mz_zip_archive_file_stat member;
    if (!mz_zip_reader_file_stat(&zip_, index, &member)) return Failure("it is damaged");
    if (member.m_uncomp_size / kMaxDeflateRatio > static_cast<uint64_t>(file_->size()))
      return ModelError("it is damaged: the file is too small for its stated size");
    std::string bytes(member.m_uncomp_size, '\0');
    if (!mz_zip_reader_extract_to_mem(&zip_, index, bytes.data(), bytes.size(), 0))
      return Failure(member.m_is_supported ? "it is damaged" : "it can't be unpacked");
    return ParseNpy(std::move(bytes));
  }

 private:
  bool ReadAt(uint64_t offset, uint64_t count, void* out) {
    const auto size = static_cast<uint64_t>(file_->size());
    if (offset > size || count > size - offset) return false;
    read_error_ = file_->ReadAt(static_cast<int64_t>(offset), static_cast<int64_t>(count), out);
    return read_error_.ok();
  }

  // A failure of the disk is not the file's fault.
  absl::Status Failure(std::string_view problem) {
    if (!read_error_.ok()) return read_error_;
    return ModelError(problem, " (", mz_zip_get_error_string(mz_zip_get_last_error(&zip_)), ")");
  }

  std::shared_ptr<const ByteSource> file_;
  mz_zip_archive zip_ = {};
  absl::Status read_error_;
};

}  // namespace

absl::StatusOr<std::vector<UnreadArray>> ListNpz(const std::string& path) {
  MILL_ASSIGN_OR_RETURN(auto file, OpenBytes(path));
  const auto archive = std::make_shared<Archive>(std::move(file));
  const absl::StatusOr<std::vector<std::string>> members = archive->ReadNames();
  MILL_RETURN_IF_ERROR(InContext(path, members.status()));
  std::vector<UnreadArray> arrays;
  for (mz_uint index = 0; index < members->size(); ++index) {
    const std::string& member = (*members)[index];
    if (!absl::EndsWithIgnoreCase(member, kEnding)) continue;
    const std::string name = member.substr(0, member.size() - kEnding.size());
    const std::string context = absl::StrCat(path, ": array '", name, "'");
    arrays.push_back({name, [archive, index, context]() -> absl::StatusOr<Tensor> {
                        absl::StatusOr<Tensor> array = archive->ReadArray(index);
                        MILL_RETURN_IF_ERROR(InContext(context, array.status()));
                        return array;
                      }});
  }
  return arrays;
}

}  // namespace onnxmill::internal
