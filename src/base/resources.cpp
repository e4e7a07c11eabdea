#include "base/resources.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

namespace lingauss {
namespace {

/// Lowers the limits to those of one group. No limit is written as "max" or -1, or the file is absent.
void apply_control_group(const std::filesystem::path& group, ControlGroupLimits& limits) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (double bytes = 0; std::ifstream(group / name) >> bytes) limits.bytes = std::min(limits.bytes, bytes);
  }
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, quota / period);
}

}  // namespace

ControlGroupLimits control_group_limits(const std::filesystem::path& root) {
  ControlGroupLimits limits;
  // Each line is "number:controllers:path". Version 2 names no controllers, and has no folder for them.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    // In a container the mount may itself be the group, so that none of the path lies below it.
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    apply_control_group(group, limits);
    for (const auto& name : std::filesystem::path(path).relative_path())
      apply_control_group(group /= name, limits);
  }
  return limits;
}

double usable_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
    }
  }
  return std::min(bytes, control_group_limits().bytes);
}

int usable_cores() {
  static const double quota = std::ceil(control_group_limits().cores);
  double cores = 0;
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  if (cores == 0) cores = std::thread::hardware_concurrency();
  if (const char* asked = std::getenv("OMP_NUM_THREADS")) {
    // In a list for nested regions, the first number is the outermost's.
    if (const auto count = static_cast<double>(std::strtol(asked, nullptr, 10)); count > 0)
      cores = std::min(cores, count);
  }
  return static_cast<int>(std::max(1.0, std::min(cores, quota)));
}

}  // namespace lingauss
