#pragma once

#include <string>
#include <string_view>
#include <vector>

// A target gives bytes to a parser and uses what comes back. Any end but an answer or `InvalidInput` is a
// finding. Targets and seeds write their files into the working directory.

namespace lingauss::fuzz {

void read_archive(std::string_view bytes);
void read_scp(std::string_view bytes);
void read_lists(std::string_view bytes);
void read_score_file(std::string_view bytes);
void read_segments(std::string_view bytes);
void read_kaldi_model(std::string_view bytes);
void read_plink(std::string_view bytes);
void read_model_file(std::string_view bytes);

// Valid inputs to start from.
using Seeds = std::vector<std::string>;
Seeds archive_seeds();
/// Also leaves the archives that the lists point to.
Seeds scp_seeds();
Seeds list_seeds();
Seeds score_file_seeds();
Seeds segment_seeds();
Seeds kaldi_model_seeds();
Seeds plink_seeds();
Seeds model_file_seeds();

/// Parts the files of an input that holds several.
inline constexpr std::string_view kNextFile = "====";

void write_file(const std::string& path, std::string_view bytes);

}  // namespace lingauss::fuzz
