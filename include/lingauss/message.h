#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

/// An error or a warning, as data. The library chooses the words. What a host calls by a name of its own,
/// such as a row or an option, is a part by itself, so nobody has to parse a sentence.
class Message {
 public:
  /// Model files hold these numbers, so add only at the end.
  enum class Kind : std::uint8_t {
    words,        ///< `value`
    row,          ///< row `number`, of the table `name` where there are several
    column,       ///< column `number`, which may have a `name`
    position,     ///< a bare `number` that counts from 0
    gap,          ///< a missing value
    option,       ///< the option `name`, perhaps set to the word `value`
    flag,         ///< the option `name`, on if `number` is 1
    drop_column,  ///< the advice to leave out that column
    gap_code,     ///< the advice to take `value` for a gap
    constant,     ///< `value`, which is true, false or none
    offer,        ///< what the option `name` does, which only a host that has it says
  };

  struct Part {
    Kind kind = Kind::words;
    std::string name = {};
    std::string value = {};
    Index number = 0;
    /// It tells of one row, so a model's file leaves it out.
    bool is_example = false;

    /// As a C++ program would have it.
    [[nodiscard]] std::string text() const;
    bool operator==(const Part&) const = default;
  };

  /// A host's own words for a part, or nothing for the library's.
  using Wording = std::function<std::optional<std::string>(const Part&)>;

  Message() = default;
  Message(std::string words);
  Message(const char* words) : Message(std::string(words)) {}
  Message(Part part) { parts.push_back(std::move(part)); }

  [[nodiscard]] std::string text(const Wording& wording = {}) const;
  [[nodiscard]] bool empty() const { return parts.empty(); }
  [[nodiscard]] Message without_examples() const;
  /// Says which table the rows are in, where nothing says so yet.
  [[nodiscard]] Message in_table(const std::string& table) const;
  bool operator==(const Message&) const = default;

  std::vector<Part> parts;
};

std::ostream& operator<<(std::ostream& stream, const Message& message);

}  // namespace lingauss
