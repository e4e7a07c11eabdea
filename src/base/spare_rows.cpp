#include "base/spare_rows.h"

#include <sys/mman.h>
#include <unistd.h>

namespace lingauss {

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kTwoHugePages = std::size_t{4} << 20;
  if (bytes < kTwoHugePages) return;
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(data) % sysconf(_SC_PAGESIZE);
  madvise(static_cast<char*>(data) - into_page, bytes + into_page, MADV_HUGEPAGE);
#endif
}

}  // namespace lingauss
