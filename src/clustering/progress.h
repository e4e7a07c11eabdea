#pragma once

#include "base/parallel.h"

namespace lingauss {

/// `execution`, which must outlive the result, for a step whose caller reports the progress of the whole. The
/// step can still be cancelled.
inline Execution without_stages(const Execution& execution) {
  if (!execution.on_progress) return execution;
  return {execution.threads, [&execution](const Progress&) { return execution.on_progress({}); }};
}

}  // namespace lingauss
