#pragma once

#include <memory>
#include <stdexcept>

#include "lingauss/message.h"

// The library throws and never aborts. Failures of the operating system are std::system_error.

namespace lingauss {

/// Data, options or a file that cannot be used. The message names the place.
class InvalidInput : public std::invalid_argument {
 public:
  explicit InvalidInput(Message message);

  /// The parts of `what()`.
  [[nodiscard]] const Message& message() const { return *message_; }

 private:
  std::shared_ptr<const Message> message_;  // Copying an exception must not throw.
};

/// Bad input in one row, so that a caller who knows the row's file or key can name it.
class InvalidRow : public InvalidInput {
 public:
  /// `problem` continues the words "row N", as in "holds infinity".
  InvalidRow(Index row, const Message& problem);

  [[nodiscard]] Index row() const { return row_; }
  [[nodiscard]] const Message& problem() const { return *problem_; }
  /// The same error, where the caller counts rows differently.
  [[nodiscard]] InvalidRow at(Index row) const { return {row, problem()}; }

 private:
  Index row_;
  std::shared_ptr<const Message> problem_;
};

/// The progress callback returned false.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("cancelled") {}
};

}  // namespace lingauss
