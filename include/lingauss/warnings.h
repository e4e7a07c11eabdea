#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lingauss/message.h"

namespace lingauss {

/// Gathers the warnings about input that scoring can still use. One may serve many calls, such as the blocks
/// of a file, and gives one message for each kind of warning. Calls use it on the calling thread only.
class Warnings {
 public:
  /// `finding` tells of the first of `count` rows. Warnings with the same `code` are of one kind.
  void add(std::string code, Index count, Message finding, Message advice);
  /// A warning about no row in particular.
  void add(Message advice);

  /// Gives the rows so far a name in place of their numbers, such as a file and a key.
  void name_rows(const std::function<std::string(Index row)>& name_of);
  /// Says which table the rows so far are in.
  void name_table(const std::string& table);

  /// With the columns' names in place of their numbers, if they are given.
  [[nodiscard]] std::vector<Message> messages(const std::vector<std::string>& columns = {}) const;

 private:
  struct Entry {
    std::string code;
    Index count = 0;
    Message finding;
    Message advice;
  };

  std::vector<Entry> entries_;
};

}  // namespace lingauss
