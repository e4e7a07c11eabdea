#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name.

// What every reader and writer of files shares.

namespace lingauss {

/// A text file of labels, counts, trials or scores, in UTF-8.
struct ListFile {
  /// A path, "-" for standard input, or a specifier such as `ark:FILE` or `ark:COMMAND |`.
  std::string source;
  /// What messages call it, where that is not its own name.
  std::string name = {};
  /// The number that messages give its first line.
  int first_line = 1;
};

/// Refuses the name of an output that Kaldi would take for a specifier or a command, such as `ark:FILE`.
void require_plain_path(const std::filesystem::path& path);

/// A file that appears whole or not at all: bytes go to a hidden file beside the target, which `commit`
/// renames over it. "-", a pipe or a device is written directly. A name that ends in .gz is gzipped.
class OutputFile {
 public:
  /// The path must be plain.
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { discard(); }

  void write(std::string_view bytes);
  /// After the last write, waits for the disk, so that a power cut cannot leave the new name on an empty
  /// file.
  void sync();
  void commit();
  void discard() noexcept;

  /// Empty where the target is written directly.
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }

 private:
  void finish_gzip();

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  gzFile_s* gzip_ = nullptr;
};

/// Lets a host make several outputs appear together. Until `end_staging`, the hidden files that this thread
/// starts are for their owner alone, and `commit` does not rename them.
void begin_staging();
/// Each committed hidden file, with its target. The caller renames or removes them.
std::vector<std::pair<std::filesystem::path, std::filesystem::path>> end_staging();

/// Text as a cell of a CSV or TSV file: in quotes if it holds any mark that could part cells, and behind an
/// apostrophe if a spreadsheet would run it as a formula.
std::string csv_cell(std::string_view text);
/// A cell's text without that apostrophe.
std::string_view without_formula_guard(std::string_view cell);

/// A read or write that a signal interrupts is resumed. Before that, on the same thread, it calls `check`,
/// through which a host runs its signal handlers, and which may throw. This is process-wide.
void on_interrupted_io(void (*check)());

}  // namespace lingauss
