#include "io/lists/cluster_list.h"

#include <array>
#include <charconv>
#include <utility>

#include "io/scores/score_lines.h"
#include "lingauss/cluster_files.h"

namespace lingauss {
namespace {

constexpr std::array<std::string_view, 3> kClusterHeadings{"key", "cluster", "strength"};

/// It always has a decimal point, which tells the line from a speaker's two keys.
bool is_strength(std::string_view field) {
  return (field.starts_with("0.") || field.starts_with("1.")) && parse_number(field);
}

}  // namespace

void write_clusters(OutputFile& output, const Keys& keys, const Clustering& clustering, char delimiter) {
  constexpr std::size_t kBytesAtOnce = std::size_t{1} << 20;
  constexpr int kDecimals = 4;
  if (keys.size() != std::ssize(clustering.labels) || keys.size() != clustering.strengths.size())
    fail("there are ", keys.size(), " keys, and not as many labels and strengths");
  const ScoreFormat format{delimiter};
  std::string out;
  if (delimiter != ' ')
    out = text(kClusterHeadings[0], delimiter, kClusterHeadings[1], delimiter, kClusterHeadings[2], '\n');
  for (Index i = 0; i < keys.size(); ++i) {
    require_one_word(keys[i], format);
    append_key(out, keys[i], format);
    ((out += delimiter) += std::to_string(clustering.labels[i])) += delimiter;
    char digits[kNumberBytes];
    out.append(digits, std::to_chars(digits, std::end(digits), clustering.strengths[i],
                                     std::chars_format::fixed, kDecimals)
                           .ptr);
    out += '\n';
    if (out.size() < kBytesAtOnce) continue;
    output.write(out);
    out.clear();
  }
  output.write(out);
}

bool ClusterListFilter::reduce(Fields& fields) {
  std::string_view line(fields.front().begin(), fields.back().end());
  if (std::exchange(is_first_, false)) {
    for (const char delimiter : {',', ';', '\t'}) {
      std::string_view header = line;
      if (table_.emplace(delimiter).take_row(header, cells_) && std::ranges::equal(cells_, kClusterHeadings))
        return false;
    }
    table_.reset();
    has_strengths_ = fields.size() == kClusterHeadings.size() && is_strength(fields.back());
  }
  if (table_) {
    if (!table_->take_row(line, cells_) && line.empty()) return false;
    if (cells_.size() == kClusterHeadings.size() && !cells_[0].empty() && !cells_[1].empty())
      fields = {cells_[0], cells_[1]};
    else
      fields.resize(1);
  } else if (has_strengths_ && fields.size() == kClusterHeadings.size()) {
    fields.pop_back();
  }
  return true;
}

}  // namespace lingauss
