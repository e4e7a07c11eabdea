// lingauss_fuzz --target=NAME CORPUS [libFuzzer's options]

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "targets.h"

namespace lingauss::fuzz {
namespace {

namespace fs = std::filesystem;

struct Target {
  std::string_view option;
  void (*read)(std::string_view);
  Seeds (*seeds)();
};

constexpr std::array kTargets{
    Target{"--target=archive", read_archive, archive_seeds},
    Target{"--target=scp", read_scp, scp_seeds},
    Target{"--target=lists", read_lists, list_seeds},
    Target{"--target=scores", read_score_file, score_file_seeds},
    Target{"--target=segments", read_segments, segment_seeds},
    Target{"--target=kaldi_model", read_kaldi_model, kaldi_model_seeds},
    Target{"--target=plink", read_plink, plink_seeds},
    Target{"--target=model_file", read_model_file, model_file_seeds},
};

const Target* chosen = nullptr;
std::string scratch = fs::temp_directory_path() / "lingauss-fuzz-XXXXXX";

/// Works in the temporary folder while it lives, and leaves libFuzzer its own directory afterwards.
class InScratch {
 public:
  InScratch() { fs::current_path(scratch); }
  ~InScratch() {
    std::error_code ignored;
    fs::current_path(before_, ignored);
  }

 private:
  fs::path before_ = fs::current_path();
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer sets these names.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  chosen = std::ranges::find(kTargets, *count < 3 ? "" : (*arguments)[1], &Target::option);
  if (chosen == kTargets.end() || !mkdtemp(scratch.data())) {
    std::cerr
        << "usage: lingauss_fuzz --target=archive|scp|lists|scores|segments|kaldi_model|plink|model_file "
           "CORPUS|INPUT\n";
    std::exit(2);
  }
  std::atexit([] { fs::remove_all(scratch); });
  const fs::path corpus = fs::absolute((*arguments)[2]);
  const InScratch in_scratch;
  const Seeds seeds = chosen->seeds();
  for (std::size_t i = 0; i < seeds.size() && fs::is_directory(corpus); ++i) {
    write_file(corpus / ("seed-" + std::to_string(i)), seeds[i]);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const InScratch in_scratch;
  chosen->read({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace lingauss::fuzz
