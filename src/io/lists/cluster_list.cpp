#include "io/lists/cluster_list.h"

#include <utility>

namespace lingauss {
namespace {

/// It always has a decimal point, which tells the line from a speaker's two keys.
bool is_strength(std::string_view field) {
  return (field.starts_with("0.") || field.starts_with("1.")) && parse_number(field);
}

}  // namespace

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
