#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lingauss {

/// A file that appears whole or not at all: bytes go to a hidden file beside the target, which `commit`
/// renames over it. "-", a pipe or a device is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { discard(); }

  void write(std::string_view bytes);
  /// Waits until the bytes are on the disk, so that a power cut cannot leave the new name on an empty file.
  void sync();
  void commit();
  void discard() noexcept;

  /// Empty where the target is written directly.
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }

 private:
  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

/// Appends the shortest text that reads back as the same number.
void append_number(std::string& out, float value);
void append_number(std::string& out, double value);

}  // namespace lingauss
