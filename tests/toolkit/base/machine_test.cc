#include "toolkit/base/machine.h"

#include <filesystem>
#include <fstream>

#include "gtest/gtest.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kMiB = 1 << 20;

class Machine : public testing::Test {
 protected:
  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << "\n";
  }

  void JoinVersion2(const std::string& group) const {
    Write("/proc/self/cgroup", "0::" + group);
    Write("/proc/self/mountinfo",
          "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
          "30 20 0:26 / /groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  }

  const std::string root_ =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  const int all_cores_ = UsableCores(root_);
  const int64_t all_memory_ = UsableMemory(root_);
};

TEST_F(Machine, WithoutQuotasAllIsUsable) {
  EXPECT_GE(all_cores_, 1);
  EXPECT_GT(all_memory_, 100 * kMiB);
  JoinVersion2("/a");
  Write("/groups/a/cpu.max", "max 100000");
  Write("/groups/a/memory.max", "max");
  Write("/groups/cpu.max", "nonsense");
  Write("/groups/sibling/memory.max", "1048576");
  EXPECT_EQ(UsableCores(root_), all_cores_);
  EXPECT_EQ(UsableMemory(root_), all_memory_);
}

TEST_F(Machine, TheTightestOfNestedGroupsCounts) {
  JoinVersion2("/a/b:c/d");
  Write("/groups/a/cpu.max", "50000 100000");
  Write("/groups/a/memory.max", "8388608");
  Write("/groups/a/b:c/memory.max", "4194304");
  Write("/groups/a/b:c/d/cpu.max", "800000 100000");
  Write("/groups/a/b:c/d/memory.max", "max");
  EXPECT_EQ(UsableCores(root_), 1);
  EXPECT_EQ(UsableMemory(root_), 4 * kMiB);
}

TEST_F(Machine, AShareOfACoreIsRoundedUp) {
  JoinVersion2("/");
  Write("/groups/cpu.max", "100000 100000");
  EXPECT_EQ(UsableCores(root_), 1);
  Write("/groups/cpu.max", "100001 100000");
  EXPECT_EQ(UsableCores(root_), std::min(all_cores_, 2));
}

TEST_F(Machine, Version1InAContainerThatSeesOnlyItsOwnGroups) {
  Write("/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/pod/7/job\n3:memory:/pod/7\n0::/");
  Write("/proc/self/mountinfo",
        "31 30 0:27 / /cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 30 0:28 /pod/7 /cpu\\040time rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 30 0:29 /pod/7 /memory rw - cgroup cgroup rw,memory\n"
        "34 30 0:29 /pod/70 /other rw - cgroup cgroup rw,memory");
  Write("/cpu time/cpu.cfs_quota_us", "-1");
  Write("/cpu time/cpu.cfs_period_us", "100000");
  Write("/memory/memory.limit_in_bytes", "9223372036854771712");
  Write("/other/memory.limit_in_bytes", "1048576");
  EXPECT_EQ(UsableCores(root_), all_cores_);
  EXPECT_EQ(UsableMemory(root_), all_memory_);

  Write("/cpu time/job/cpu.cfs_quota_us", "20000");
  Write("/cpu time/job/cpu.cfs_period_us", "50000");
  Write("/memory/memory.limit_in_bytes", "2097152");
  EXPECT_EQ(UsableCores(root_), 1);
  EXPECT_EQ(UsableMemory(root_), 2 * kMiB);
}

TEST_F(Machine, AGroupOutsideTheMountedOnesHasNoQuota) {
  JoinVersion2("/../other");
  Write("/groups/memory.max", "1048576");
  EXPECT_EQ(UsableMemory(root_), all_memory_);
}

}  // namespace
}  // namespace onnxmill::internal
