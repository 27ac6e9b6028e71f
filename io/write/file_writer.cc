#include "io/write/file_writer.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "io/wire/sources.h"
#include "io/wire/varint_source.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/recipe.h"
#include "toolkit/tensor/tiles.h"

namespace onnxmill::internal::io {
namespace {

constexpr size_t kMostOpenFiles = 64;
// A piece with at least this much to read is spread over the threads; others are gathered.
constexpr int64_t kLargeBytes = 128 << 10;
// What passes through our memory at once stays in the CPU's cache.
constexpr int64_t kBufferBytes = 1 << 20;
// The unit of copying within the kernel, and of starting the disk.
constexpr int64_t kStrideBytes = 8 << 20;

// What a tensor is made from, at the bottom of its recipes.
class Ingredients {
 public:
  // Also notes the files that it is read from.
  Tensor LargestOf(const Tensor& tensor) {
    const Recipe* recipe = tensor.recipe();
    if (!recipe) {
      if (tensor.range()) NoteSource(tensor.range()->source.get());
      return tensor;
    }
    if (const auto known = largest_.find(recipe); known != largest_.end()) return known->second;
    Tensor largest;
    for (const Tensor& operand : recipe->description().operands) {
      Tensor found = LargestOf(operand);
      if (!largest || found.byte_size() > largest.byte_size()) largest = std::move(found);
    }
    return largest_[recipe] = largest ? largest : tensor;
  }

  absl::Status CheckFilesUnchanged() const {
    for (const InputFile* file : files_) MILL_RETURN_IF_ERROR(file->CheckUnchanged());
    return absl::OkStatus();
  }

 private:
  void NoteSource(const ByteSource* source) {
    if (!sources_.insert(source).second) return;
    if (const auto* file = dynamic_cast<const InputFile*>(source)) files_.push_back(file);
    if (const auto* varints = dynamic_cast<const VarintSource*>(source))
      LargestOf(varints->encoded());
  }

  absl::flat_hash_map<const Recipe*, Tensor> largest_;
  absl::flat_hash_set<const ByteSource*> sources_;
  std::vector<const InputFile*> files_;
};

class Writer {
 public:
  Writer(const WriteOptions& options, int64_t total_bytes, Resources& resources)
      : options_(options),
        resources_(resources),
        buffer_bytes_(std::min(kBufferBytes, resources.slab_bytes())),
        total_bytes_(total_bytes) {}

  absl::Status Write(std::span<const FileToWrite> files, FileSystem& file_system) {
    std::vector<std::unique_ptr<File>> outputs;
    Work work;
    for (const FileToWrite& file : files) {
      MILL_ASSIGN_OR_RETURN(outputs.emplace_back(), file_system.Create(file.path));
      File& output = *outputs.back();
      // Some file systems have no permissions.
      if (file.permissions >= 0) output.SetPermissions(file.permissions).IgnoreError();
      MILL_RETURN_IF_ERROR(output.Allocate(file.plan->size));
      Divide(*file.plan, output, work);
    }
    for (std::vector<Computed>& family : work.families) MILL_RETURN_IF_ERROR(WriteFamily(family));
    MILL_RETURN_IF_ERROR(resources_.ParallelFor(
        std::ssize(work.spans), [&](int64_t index) { return WriteSpan(work.spans[index]); }));
    for (const auto& output : outputs) {
      if (options_.durable) MILL_RETURN_IF_ERROR(output->Sync());
    }
    return absl::OkStatus();
  }

  absl::Status Finish() const {
    if (options_.progress) options_.progress(total_bytes_, total_bytes_);
    return ingredients_.CheckFilesUnchanged();
  }

 private:
  // Bytes of a file that one thread writes: a part of one large piece, or several small ones.
  struct Span {
    File* file;
    std::span<const FilePiece> pieces;
    int64_t start;
    int64_t end;
  };
  struct Computed {
    File* file;
    const FilePiece* piece;
  };
  // A family is computed from one weight, like its codes and its scales. Its members are written
  // one after another, wherever they lie, so that they share the reading and what was prepared.
  struct Work {
    std::vector<Span> spans;
    std::vector<std::vector<Computed>> families;
    absl::flat_hash_map<Tensor, size_t> family_of;
  };

  void Divide(const FilePlan& plan, File& file, Work& work) {
    bool gathering = false;
    for (const FilePiece& piece : plan.pieces) {
      const Tensor weight = ingredients_.LargestOf(piece.bytes);
      if (std::max(weight.byte_size(), piece.bytes.byte_size()) < kLargeBytes) {
        if (gathering && piece.end() - work.spans.back().start <= buffer_bytes_) {
          Span& span = work.spans.back();
          span = {&file, {span.pieces.data(), span.pieces.size() + 1}, span.start, piece.end()};
        } else {
          work.spans.push_back({&file, {&piece, 1}, piece.offset, piece.end()});
        }
        gathering = true;
        continue;
      }
      gathering = false;
      if (piece.bytes.recipe()) {
        const auto [entry, is_new] = work.family_of.try_emplace(weight, work.families.size());
        if (is_new) work.families.emplace_back();
        work.families[entry->second].push_back({&file, &piece});
        continue;
      }
      for (int64_t start = piece.offset; start < piece.end(); start = work.spans.back().end) {
        const int64_t end = std::min(AlignUp(start + 1, kStrideBytes), piece.end());
        work.spans.push_back({&file, {&piece, 1}, start, end});
      }
    }
  }

  absl::Status WriteSpan(const Span& span) {
    if (!CopyInKernel(span)) {
      for (int64_t start = span.start; start < span.end; start += buffer_bytes_) {
        MILL_RETURN_IF_ERROR(
            WriteThroughBuffer(span, start, std::min(start + buffer_bytes_, span.end)));
      }
    }
    if (span.end - span.start >= kLargeBytes) StartWriteBack(*span.file, span.start, span.end);
    Advance(span.end - span.start);
    return absl::OkStatus();
  }

  static bool CopyInKernel(const Span& span) {
    const FilePiece& piece = span.pieces[0];
    const ByteRange* range = span.pieces.size() == 1 ? piece.bytes.range() : nullptr;
    const auto* input = range ? dynamic_cast<const InputFile*>(range->source.get()) : nullptr;
    if (!input) return false;
    const auto source = input->Acquire();
    return source.ok() && span.file->TryCopy(**source, range->offset + span.start - piece.offset,
                                             span.end - span.start, span.start);
  }

  static absl::Status WriteThroughBuffer(const Span& span, int64_t start, int64_t end) {
    const Scratch buffer(end - start);
    int64_t filled = start;
    for (const FilePiece& piece : span.pieces) {
      const int64_t from = std::max(start, piece.offset);
      std::memset(buffer.data() + (filled - start), 0, from - filled);
      filled = std::min(end, piece.end());
      MILL_RETURN_IF_ERROR(piece.bytes.ReadBytes(from - piece.offset, filled - from,
                                                 buffer.data() + (from - start)));
    }
    return span.file->WriteAt(start, {buffer.data<char>(), static_cast<size_t>(end - start)});
  }

  absl::Status WriteFamily(const std::vector<Computed>& family) {
    absl::Status status;
    for (const Computed& member : family) {
      if (status.ok()) status = WriteComputed(*member.file, *member.piece);
    }
    for (const Computed& member : family) member.piece->bytes.Release();
    return status;
  }

  absl::Status WriteComputed(File& file, const FilePiece& piece) {
    const Tensor tensor = piece.bytes.Native();
    const int64_t width = BitWidth(tensor.type()) / 8;
    MILL_RETURN_IF_ERROR(tensor.Prepare(resources_));
    const Tiles tiles(tensor, resources_.slab_bytes());
    std::atomic<int64_t> started = piece.offset;
    MILL_RETURN_IF_ERROR(resources_.ParallelFor(tiles.size(), [&](int64_t index) -> absl::Status {
      const Box box = tiles[index];
      const Scratch slab(box.element_count() * width);
      MILL_RETURN_IF_ERROR(tensor.ReadBox(box, slab.data()));
      const char* next = slab.data<char>();
      MILL_RETURN_IF_ERROR(ForEachRun(box, tensor.dims(), [&](int64_t position, int64_t length) {
        const std::string_view run(std::exchange(next, next + length * width), length * width);
        return file.WriteAt(piece.offset + position * width, run);
      }));
      Advance(box.element_count() * width);
      // Rows above the tiles in progress are complete. The disk must not see the others twice.
      const Box oldest = tiles[std::max<int64_t>(index + 1 - resources_.threads(), 0)];
      const int64_t complete = piece.offset + CompleteBefore(oldest, tensor.dims()) * width;
      if (int64_t from = started;
          complete - from >= kStrideBytes / 2 && started.compare_exchange_strong(from, complete)) {
        StartWriteBack(file, from, complete);
      }
      return absl::OkStatus();
    }));
    if (piece.end() - started >= kLargeBytes) StartWriteBack(file, started, piece.end());
    return absl::OkStatus();
  }

  // How many leading elements lie wholly in the tiles before `tile`.
  static int64_t CompleteBefore(const Box& tile, const Dims& dims) {
    const Dims strides = Strides(dims);
    int64_t position = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      position += tile.start[axis] * strides[axis];
      if (tile.extent[axis] > 1) break;
    }
    return position;
  }

  void StartWriteBack(File& file, int64_t start, int64_t end) const {
    if (options_.durable) file.StartWriteBack(start, end - start);
  }

  void Advance(int64_t bytes) {
    if (!options_.progress) return;
    const std::lock_guard lock(progress_mutex_);
    options_.progress(done_bytes_ += bytes, total_bytes_);
  }

  const WriteOptions& options_;
  Resources& resources_;
  int64_t buffer_bytes_;
  Ingredients ingredients_;
  std::mutex progress_mutex_;
  int64_t done_bytes_ = 0;
  int64_t total_bytes_;
};

}  // namespace

absl::Status WriteFiles(const std::vector<FileToWrite>& files, const WriteOptions& options,
                        FileSystem& file_system, Resources& resources) {
  int64_t total_bytes = 0;
  for (const FileToWrite& file : files) total_bytes += file.plan->size;
  Writer writer(options, total_bytes, resources);
  for (size_t first = 0; first < files.size(); first += kMostOpenFiles) {
    const size_t count = std::min(kMostOpenFiles, files.size() - first);
    MILL_RETURN_IF_ERROR(writer.Write(std::span(files).subspan(first, count), file_system));
  }
  return writer.Finish();
}

}  // namespace onnxmill::internal::io
