#pragma once

#include <stdexcept>
#include <string>

#include "lingauss/matrix.h"

// The library throws and never aborts. Failures of the operating system are std::system_error.

namespace lingauss {

/// Data, options or a file that cannot be used. The message names the place.
class InvalidInput : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// Bad input in one row, so that a caller who knows the row's file or key can name it.
class InvalidRow : public InvalidInput {
 public:
  /// `problem` continues the words "row N", as in "holds infinity".
  InvalidRow(Index row, const std::string& problem)
      : InvalidInput("row " + std::to_string(row) + " " + problem), row_(row) {}

  [[nodiscard]] Index row() const { return row_; }
  [[nodiscard]] std::string problem() const {
    const std::string message = what();
    return message.substr(message.find(' ', sizeof "row") + 1);
  }
  /// The same error, where the caller counts rows differently.
  [[nodiscard]] InvalidRow at(Index row) const { return {row, problem()}; }

 private:
  Index row_;
};

/// The progress callback returned false.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("cancelled") {}
};

}  // namespace lingauss
