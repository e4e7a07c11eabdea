#include "base/message.h"

#include <algorithm>

namespace lingauss {

std::string Message::Part::text() const {
  switch (kind) {
    case Kind::words:
    case Kind::constant:
      return value;
    case Kind::row:
      return name + (name.empty() ? "row " : ": row ") + std::to_string(number);
    case Kind::column:
      return name.empty() ? "column " + std::to_string(number) : "column '" + name + "'";
    case Kind::position:
      return std::to_string(number);
    case Kind::gap:
      return "NaN";
    case Kind::option:
      return "`" + name + (value.empty() ? "" : "='" + value + "'") + "`";
    case Kind::flag:
      return "`" + name + (number == 1 ? "=true`" : "=false`");
    case Kind::drop_column:
      return "drop " + Part{.kind = Kind::column, .name = name, .number = number}.text();
    case Kind::gap_code:
      return "replace " + value + " with NaN";
    case Kind::offer:
      break;
  }
  return {};
}

Message::Message(std::string words) {
  if (!words.empty()) parts.push_back({.value = std::move(words)});
}

std::string Message::text(const Wording& wording) const {
  std::string whole;
  for (const Part& part : parts) whole += (wording ? wording(part) : std::nullopt).value_or(part.text());
  return whole;
}

Message Message::without_examples() const {
  Message rest = *this;
  std::erase_if(rest.parts, [](const Part& part) { return part.is_example; });
  return rest;
}

Message Message::in_table(const std::string& table) const {
  Message placed = *this;
  for (Part& part : placed.parts) {
    if (part.kind == Kind::row && part.name.empty()) part.name = table;
  }
  return placed;
}

std::ostream& operator<<(std::ostream& stream, const Message& message) { return stream << message.text(); }

InvalidInput::InvalidInput(Message message)
    : std::invalid_argument(message.text()), message_(std::make_shared<const Message>(std::move(message))) {}

InvalidRow::InvalidRow(Index row, const Message& problem)
    : InvalidInput(lingauss::message(mention::row(row), " ", problem)),
      row_(row),
      problem_(std::make_shared<const Message>(problem)) {}

void MessageBuilder::append(const Message& piece) {
  std::ranges::copy(Message(words_.str()).parts, std::back_inserter(message_.parts));
  words_.str({});
  std::ranges::copy(piece.parts, std::back_inserter(message_.parts));
}

Message MessageBuilder::finish() {
  append({});
  return std::move(message_);
}

namespace mention {

using Kind = Message::Kind;
using Part = Message::Part;

Message row(Index number) { return Part{.kind = Kind::row, .number = number}; }

Message column(Index number, std::string name) {
  return Part{.kind = Kind::column, .name = std::move(name), .number = number};
}

Message position(Index number) { return Part{.kind = Kind::position, .number = number}; }

Message gap() { return Part{.kind = Kind::gap}; }

Message option(std::string name, std::string word) {
  return Part{.kind = Kind::option, .name = std::move(name), .value = std::move(word)};
}

Message flag(std::string name, bool is_on) {
  return Part{.kind = Kind::flag, .name = std::move(name), .number = is_on ? 1 : 0};
}

Message dropping(Message column) {
  column.parts.at(0).kind = Kind::drop_column;
  return column;
}

Message gap_code(double code) {
  return Part{.kind = Kind::gap_code, .value = text(std::setprecision(15), code)};
}

Message offer(std::string option, std::string effect) {
  return Part{.kind = Kind::offer, .name = std::move(option), .value = std::move(effect)};
}

}  // namespace mention
}  // namespace lingauss
