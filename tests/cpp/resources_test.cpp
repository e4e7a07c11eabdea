#include "base/resources.h"

#include <cstdlib>
#include <fstream>
#include <map>

#include "support.h"

namespace lingauss {
namespace {

/// The limits on a machine that has these files.
ControlGroupLimits limits_given(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content << '\n';
  }
  const ControlGroupLimits limits = control_group_limits(root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(ControlGroups, TakeTheTightestLimitAboveANestedGroup) {
  const ControlGroupLimits limits = limits_given({{"proc/self/cgroup", "0::/slurm/job_7/step_0"},
                                                  {"sys/fs/cgroup/slurm/memory.max", "9000"},
                                                  {"sys/fs/cgroup/slurm/job_7/memory.max", "4000"},
                                                  {"sys/fs/cgroup/slurm/job_7/cpu.max", "150000 100000"},
                                                  {"sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max"},
                                                  {"sys/fs/cgroup/slurm/job_7/step_0/cpu.max", "max 100000"},
                                                  {"sys/fs/cgroup/slurm/job_8/memory.max", "1000"}});
  EXPECT_EQ(limits.bytes, 4000);
  EXPECT_EQ(limits.cores, 1.5);
}

TEST(ControlGroups, ReadVersionOneAlsoWhereTheMountIsTheContainersGroup) {
  const ControlGroupLimits limits =
      limits_given({{"proc/self/cgroup", "9:memory:/slurm/job_7\n4:cpu,cpuacct:/docker/abc\n0::/"},
                    {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"},
                    {"sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes", "5000"},
                    {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                    {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.bytes, 5000);
  EXPECT_EQ(limits.cores, 2);
}

TEST(ControlGroups, SetNoLimitWhereThereIsNone) {
  const ControlGroupLimits limits = limits_given({{"proc/self/cgroup", "4:cpu:/"},
                                                  {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                                                  {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.bytes, HUGE_VAL);
  EXPECT_EQ(limits.cores, HUGE_VAL);
}

TEST(Threads, FollowOmpNumThreadsUnlessACountIsGiven) {
  unsetenv("OMP_NUM_THREADS");
  const int cores = usable_cores();
  for (const auto& [setting, expected] : {std::pair{"1", 1}, {"1,4", 1}, {"100000", cores}, {"", cores}}) {
    setenv("OMP_NUM_THREADS", setting, 1);
    EXPECT_EQ(worker_count({}, 1'000'000), expected) << setting;
    EXPECT_EQ(worker_count({.threads = 3}, 100), 3);
  }
  unsetenv("OMP_NUM_THREADS");
}

}  // namespace
}  // namespace lingauss
