#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

/// Gathers what scoring finds doubtful in input that it can still use. One may serve many calls, such as the
/// blocks of a file, and gives one message for each kind of doubt. Calls use it on the calling thread only.
class Warnings {
 public:
  /// `count` rows, of which `row` is the first. `problem` continues the words "row N", and `advice` is a
  /// sentence or two. Warnings with the same advice are of one kind.
  void add(Index row, Index count, std::string problem, std::string advice);
  /// The same where `column` of that row is at fault, and `problem` continues the words "row N, column C,".
  /// All such warnings are of one kind.
  void add(Index row, Index column, Index count, std::string problem, std::string advice);
  /// A warning about no row in particular.
  void add(std::string advice);

  /// Gives the rows that have no name yet one in place of "row N", such as a file and a key.
  void name_rows(const std::function<std::string(Index row)>& name_of);

  [[nodiscard]] std::vector<std::string> messages() const;
  /// With the columns' names in place of their numbers.
  [[nodiscard]] std::vector<std::string> messages(const std::vector<std::string>& columns) const;

 private:
  struct Entry {
    Index row;
    Index count;
    std::string problem;
    std::string advice;
    std::optional<std::string> name;
    std::optional<Index> column;
  };

  std::vector<Entry> entries_;
};

}  // namespace lingauss
