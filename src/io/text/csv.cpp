#include "io/text/csv.h"

#include <algorithm>

#include "lingauss/files.h"

namespace lingauss {
namespace {

/// Whether, after any apostrophes, it starts as a spreadsheet's formula may (OWASP's list for CSV injection).
bool starts_like_formula(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of('\'');
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(cell[first]) != std::string_view::npos;
}

/// Signs alone, as in + or +/-, and a number in any spelling compute nothing.
bool needs_formula_guard(std::string_view cell) {
  if (!starts_like_formula(cell) || cell.find_first_not_of("=+-@/. ") == std::string_view::npos) return false;
  if (cell[0] != '+' && cell[0] != '-') return true;
  if (cell.find_first_not_of("0123456789.,% ", 1) == std::string_view::npos) return false;
  return cell.find_first_not_of("0123456789+-.eE") != std::string_view::npos || !parse_number(cell);
}

}  // namespace

void append_csv_cell(std::string& out, std::string_view text) {
  const bool enclose = std::ranges::any_of(text, [](char byte) {
    return byte == ',' || byte == ';' || byte == '|' || byte == '"' || byte == '\t' || is_line_end(byte);
  });
  if (enclose) out += '"';
  if (needs_formula_guard(text)) out += '\'';
  if (!enclose) {
    out += text;
    return;
  }
  for (const char byte : text) out.append(byte == '"' ? 2 : 1, byte);
  out += '"';
}

std::string csv_cell(std::string_view text) {
  std::string cell;
  append_csv_cell(cell, text);
  return cell;
}

std::string_view without_formula_guard(std::string_view cell) {
  return cell.starts_with('\'') && starts_like_formula(cell) ? cell.substr(1) : cell;
}

std::string_view CellSplitter::take_plain_cell(const char*& at, const char* end) const {
  const char* const begin = at;
  while (at < end && *at != delimiter_ && !is_line_end(*at)) ++at;
  const char* last = at;
  while (last > begin && is_blank(last[-1])) --last;
  return {begin, last};
}

std::optional<std::string_view> CellSplitter::take_quoted_cell(const char*& at, const char* end) {
  std::string* respelled = nullptr;
  for (++at;; ++at) {
    const char* const quote = std::find(at, end, '"');
    if (quote == end) return std::nullopt;
    const std::string_view piece(at, quote);
    at = quote + 1;
    const bool doubled = at < end && *at == '"';
    const std::string_view after = doubled ? std::string_view("\"") : take_plain_cell(at, end);
    if (!respelled && after.empty()) return piece;
    if (!respelled) respelled = &respelled_.emplace_back();
    respelled->append(piece).append(after);
    if (!doubled) return *respelled;
  }
}

bool CellSplitter::take_row(std::string_view& text, Fields& cells) {
  if (delimiter_ == ' ') {
    if (!take_line(text, cells)) return false;
    row_ = {cells.front().begin(), cells.back().end()};
    return true;
  }
  const char* const end = std::to_address(text.end());
  for (bool filled = false; !text.empty();) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    cells.clear();
    if (!respelled_.empty()) respelled_.clear();
    const char* at = std::to_address(text.begin());
    for (;; ++at) {
      while (at < end && is_blank(*at) && *at != delimiter_) ++at;
      const auto cell = at < end && *at == '"' ? take_quoted_cell(at, end) : take_plain_cell(at, end);
      if (!cell) return false;
      filled = filled || !cell->empty();
      cells.push_back(without_formula_guard(*cell));
      if (at == end || *at != delimiter_) break;
    }
    row_ = {std::to_address(text.begin()), at};
    text = {at == end ? end : at + 1, end};
    if (filled) return true;
  }
  return false;
}

}  // namespace lingauss
