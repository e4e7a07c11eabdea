#include "lingauss/warnings.h"

#include <algorithm>

#include "base/checks.h"

namespace lingauss {

void Warnings::add(Index row, Index count, std::string problem, std::string advice) {
  const auto earlier = std::ranges::find(entries_, advice, &Entry::advice);
  if (earlier == entries_.end()) {
    entries_.push_back({row, count, std::move(problem), std::move(advice)});
  } else {
    earlier->count += count;
  }
}

void Warnings::add(Index row, Index column, Index count, std::string problem, std::string advice) {
  const auto earlier =
      std::ranges::find_if(entries_, [](const Entry& entry) { return entry.column.has_value(); });
  if (earlier == entries_.end()) {
    entries_.push_back({row, count, std::move(problem), std::move(advice), std::nullopt, column});
  } else {
    earlier->count += count;
  }
}

void Warnings::add(std::string advice) { add(0, 0, "", std::move(advice)); }

void Warnings::name_rows(const std::function<std::string(Index)>& name_of) {
  for (Entry& entry : entries_) {
    if (entry.count > 0 && !entry.name) entry.name = name_of(entry.row);
  }
}

std::vector<std::string> Warnings::messages() const { return messages({}); }

std::vector<std::string> Warnings::messages(const std::vector<std::string>& columns) const {
  std::vector<std::string> messages;
  for (const auto& [row, count, problem, advice, name, column] : entries_) {
    const std::string others =
        count > 1 ? text(", like ", count - 1, count > 2 ? " more rows" : " more row") : "";
    std::string place = name.value_or(text("row ", row));
    if (column) {
      place += *column < std::ssize(columns) ? text(", column '", columns[*column], "',")
                                             : text(", column ", *column, ",");
    }
    messages.push_back(count == 0 ? advice : text(place, " ", problem, others, ". ", advice));
  }
  return messages;
}

}  // namespace lingauss
