#include "lingauss/warnings.h"

#include <algorithm>

#include "base/message.h"

namespace lingauss {

void Warnings::add(std::string code, Index count, Message finding, Message advice) {
  const auto earlier = std::ranges::find(entries_, code, &Entry::code);
  if (earlier == entries_.end()) {
    entries_.push_back({std::move(code), count, std::move(finding), std::move(advice)});
  } else {
    earlier->count += count;
  }
}

void Warnings::add(Message advice) {
  if (std::ranges::find(entries_, advice, &Entry::advice) == entries_.end())
    entries_.push_back({.advice = std::move(advice)});
}

void Warnings::name_rows(const std::function<std::string(Index)>& name_of) {
  for (Entry& entry : entries_) {
    for (Message::Part& part : entry.finding.parts) {
      if (part.kind == Message::Kind::row) part = {.value = name_of(part.number)};
    }
  }
}

void Warnings::name_table(const std::string& table) {
  for (Entry& entry : entries_) entry.finding = entry.finding.in_table(table);
}

std::vector<Message> Warnings::messages(const std::vector<std::string>& columns) const {
  std::vector<Message> messages;
  for (const auto& [code, count, finding, advice] : entries_) {
    const std::string others =
        count > 1 ? text(", like ", count - 1, count > 2 ? " more rows" : " more row") : "";
    messages.push_back(finding.empty() ? advice : message(finding, others, ". ", advice));
    for (Message::Part& part : messages.back().parts) {
      if (part.kind == Message::Kind::column && part.number < std::ssize(columns))
        part.name = columns[part.number];
    }
  }
  return messages;
}

}  // namespace lingauss
