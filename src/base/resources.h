#pragma once

#include <filesystem>
#include <limits>

// How much of the machine this process may use.

namespace lingauss {

struct ControlGroupLimits {
  double bytes = std::numeric_limits<double>::infinity();
  double cores = std::numeric_limits<double>::infinity();
};

/// The tightest limits on this process's Linux control groups and those above them, in version 1 or 2.
/// Containers and Slurm set them. `root` holds `proc` and `sys`.
ControlGroupLimits control_group_limits(const std::filesystem::path& root = "/");

double usable_memory();

/// The cores that the process may run on, within its CPU quota and `OMP_NUM_THREADS`. joblib and Dask set
/// that variable in their workers.
int usable_cores();

}  // namespace lingauss
