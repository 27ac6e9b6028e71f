#include <atomic>
#include <latch>
#include <new>
#include <stdexcept>
#include <thread>

#include "gtest/gtest.h"
#include "toolkit/base/resources.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

TEST(Resources, RunsEveryTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    Resources resources({.threads = threads});
    for (const int count : {0, 1, 2, 1000}) {
      std::vector<std::atomic<int>> runs(count);
      ASSERT_TRUE(resources
                      .ParallelFor(count,
                                   [&](int64_t index) {
                                     ++runs[index];
                                     return absl::OkStatus();
                                   })
                      .ok());
      for (const std::atomic<int>& times : runs) ASSERT_EQ(times, 1);
    }
  }
}

TEST(Resources, RunsTasksSideBySideAndNestedOnesInPlace) {
  Resources resources({.threads = 3});
  std::latch all_started(3);
  const absl::Status status = resources.ParallelFor(3, [&](int64_t) {
    all_started.arrive_and_wait();
    const std::thread::id outer = std::this_thread::get_id();
    return resources.ParallelFor(10, [&](int64_t) {
      return std::this_thread::get_id() == outer ? absl::OkStatus() : InternalError("moved");
    });
  });
  EXPECT_EQ(status, absl::OkStatus());
}

TEST(Resources, StopsAtAnErrorOrAnException) {
  for (const int threads : {1, 3}) {
    Resources resources({.threads = threads});
    std::atomic<int> started = 0;
    const auto fail_from_the_sixth = [&](int64_t index) {
      ++started;
      return index < 5 ? absl::OkStatus() : IoError("full");
    };
    EXPECT_EQ(resources.ParallelFor(1000, fail_from_the_sixth), IoError("full"));
    EXPECT_LE(started, 5 + threads);
    EXPECT_TRUE(absl::IsUnavailable(
        resources.ParallelFor(9, [](int64_t) -> absl::Status { throw std::bad_alloc(); })));
    EXPECT_EQ(
        resources.ParallelFor(9, [](int64_t) -> absl::Status { throw std::logic_error("odd"); }),
        InternalError("odd"));
  }
}

TEST(Resources, StopsOnCancellation) {
  for (const int threads : {1, 3}) {
    std::atomic<int> started = 0;
    Resources resources({.threads = threads, .is_cancelled = [&] { return started >= 10; }});
    EXPECT_TRUE(absl::IsCancelled(resources.ParallelFor(1000, [&](int64_t) {
      ++started;
      return absl::OkStatus();
    })));
    EXPECT_LT(started, 10 + threads);
  }
}

TEST(Resources, FitsThreadsAndSlabsToTheMemory) {
  const Resources small({.threads = 64, .max_memory = 4 << 20});
  EXPECT_EQ(small.threads(), 4);
  EXPECT_EQ(small.slab_bytes(), 128 << 10);
  const Resources none({.threads = 8, .max_memory = 0});
  EXPECT_EQ(none.threads(), 1);
  EXPECT_GT(none.slab_bytes(), 0);
  EXPECT_GE(Resources().threads(), 1);
}

TEST(Scratch, NestedBuffersAreAlignedApartAndReused) {
  const std::byte* first = nullptr;
  {
    const Scratch outer(1000);
    first = outer.data();
    std::memset(outer.data(), 1, 1000);
    const Scratch inner(100000);
    std::memset(inner.data(), 2, 100000);
    EXPECT_EQ(std::count(first, first + 1000, std::byte{1}), 1000);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(inner.data()) % 64, 0);
  }
  EXPECT_EQ(Scratch(10).data(), first);
}

TEST(Text, ParsesSizes) {
  EXPECT_EQ(*ParseByteSize("1000000"), 1000000);
  EXPECT_EQ(*ParseByteSize("512KiB"), 512 << 10);
  EXPECT_EQ(*ParseByteSize(" 1.5 gb "), 1500000000);
  EXPECT_EQ(*ParseByteSize("2G"), int64_t{2} << 30);
  for (const char* text : {"", "MiB", "-1", "1e3", "1.2.3", "5 apples", "nan", "99999999TB"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ParseByteSize(text).status())) << text;
  }
}

TEST(Text, FormatsSizes) {
  EXPECT_EQ(FormatByteSize(1023), "1023 B");
  EXPECT_EQ(FormatByteSize(1536), "1.5 KiB");
  EXPECT_EQ(FormatByteSize(824285594), "786.1 MiB");
  EXPECT_EQ(FormatByteSize(int64_t{1} << 51), "2048.0 TiB");
}

TEST(Text, EscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(Printable("größe/重み"), "größe/重み");
  EXPECT_EQ(Printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(Printable("\xe0\x82\x9b\xed\xa0\x80"), "\\xe0\\x82\\x9b\\xed\\xa0\\x80");
  EXPECT_EQ(Printable("a\n\r", /*keep_newlines=*/true), "a\n\\x0d");
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  EXPECT_EQ(Printable("…\xe2\x80\xae"), "…\\xe2\\x80\\xae");
  EXPECT_EQ(Printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(Printable("\xe9t\xe2\x82"), "\\xe9t\\xe2\\x82");
}

}  // namespace
}  // namespace onnxmill::internal
