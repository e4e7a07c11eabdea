#pragma once

#include <string>

#include "io/text/input.h"
#include "lingauss/files.h"

namespace lingauss {

/// A Kaldi specifier such as `ark,t:FILE`, or a plain path, whose extension then gives the kind.
struct Specifier {
  explicit Specifier(const std::string& source);

  std::string location;
  bool archive = false;
  bool list = false;
  bool as_text = false;
  bool permissive = false;
  /// A plain path is always a file, whatever it ends in.
  bool is_path = false;

  [[nodiscard]] bool is_command() const { return !is_path && location.ends_with('|'); }
  /// The file, standard input or `command |`.
  [[nodiscard]] Input open() const;
};

Input open_list(const ListFile& file);

}  // namespace lingauss
