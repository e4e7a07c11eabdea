#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <optional>
#include <random>
#include <utility>

#include "io/text/specifier.h"
#include "io/text/system_calls.h"
#include "lingauss/files.h"

namespace lingauss {
namespace {

thread_local std::optional<decltype(end_staging())> staged_outputs;

}  // namespace

void begin_staging() { staged_outputs.emplace(); }

std::vector<std::pair<std::filesystem::path, std::filesystem::path>> end_staging() {
  return std::exchange(staged_outputs, std::nullopt).value_or(decltype(end_staging())());
}

void require_plain_path(const std::filesystem::path& path) {
  const std::string name = path.string();
  if (name.starts_with('|'))
    fail("cannot write to the command ", in_quotes(name), ". Give - and let the shell pipe the output");
  if (const Specifier specifier(name); !specifier.is_path) {
    fail("cannot write ", in_quotes(name),
         ", since this output is no Kaldi archive. Give a plain path, such as ",
         in_quotes(specifier.location));
  }
}

OutputFile::OutputFile(const std::filesystem::path& path)
    : name_(path == "-" ? "standard output" : path.string()) {
  require_plain_path(path);
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (path == "-" || path == "/dev/stdout") {
    descriptor_ = dup(STDOUT_FILENO);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = uninterrupted([&] { return open(path.c_str(), O_WRONLY | O_CLOEXEC); });
  } else if (!exists || access(path.c_str(), W_OK) == 0) {
    target_ = exists ? std::filesystem::canonical(path) : path;  // A link keeps pointing at the file.
    constexpr std::size_t kLongestStem = 200;                    // A name may have 255 bytes.
    const std::string stem = target_.filename().string().substr(0, kLongestStem);
    const auto temporary =
        target_.parent_path() / text(".", stem, ".", std::hex, std::random_device()(), ".part");
    // Whoever opens a file may go on reading it, so it is never more open than it will be.
    const mode_t mode = staged_outputs || exists ? 0600 : 0666;
    descriptor_ =
        uninterrupted([&] { return open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode); });
    if (descriptor_ >= 0) temporary_ = temporary;
    if (descriptor_ >= 0 && exists && !staged_outputs) fchmod(descriptor_, existing.st_mode & 0777);
  }
  if (descriptor_ < 0) fail_system("cannot write " + name_);
  if (!has_extension(name_, ".gz")) return;
  gzip_ = gzdopen(dup(descriptor_), "wb");
  if (gzip_) return;
  discard();
  fail_system("cannot write " + name_);
}

void OutputFile::write(std::string_view bytes) {
  constexpr std::size_t kPackedAtOnce = std::size_t{1} << 20;  // Signals are seen between such pieces.
  while (!bytes.empty()) {
    const ssize_t written =
        gzip_ ? gzwrite(gzip_, bytes.data(), std::min(bytes.size(), kPackedAtOnce))
              : uninterrupted([&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
    if (written <= 0) fail_system("cannot write " + name_);
    bytes.remove_prefix(written);
    if (!bytes.empty()) check_signals();  // A signal may also cut a write short.
  }
}

void OutputFile::finish_gzip() {
  if (gzip_ && gzclose(std::exchange(gzip_, nullptr)) != Z_OK) fail_system("cannot write " + name_);
}

void OutputFile::sync() {
  finish_gzip();
  if (!temporary_.empty() && uninterrupted([&] { return fsync(descriptor_); }) != 0)
    fail_system("cannot write " + name_);
}

void OutputFile::commit() {
  if (descriptor_ < 0) return;
  finish_gzip();
  // An interrupted close has let go of the descriptor all the same.
  if (close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail_system("cannot write " + name_);
  if (temporary_.empty()) return;
  if (staged_outputs) {
    staged_outputs->emplace_back(temporary_, target_);
  } else if (rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_system("cannot write " + name_);
  }
  temporary_.clear();
}

void OutputFile::discard() noexcept {
  if (gzip_) gzclose(std::exchange(gzip_, nullptr));
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  if (!temporary_.empty()) unlink(temporary_.c_str());
  temporary_.clear();
}

}  // namespace lingauss
