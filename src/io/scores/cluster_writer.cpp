#include <charconv>

#include "io/lists/cluster_list.h"
#include "io/scores/score_lines.h"
#include "lingauss/cluster_files.h"

namespace lingauss {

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

}  // namespace lingauss
