#include "io/text/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "io/text/system_calls.h"

#ifdef __APPLE__
#include <xlocale.h>
#endif

namespace lingauss {
namespace {

/// Reads grow from a page to what fits in the second-level cache.
constexpr std::size_t kFirstRead = 4096;
constexpr std::size_t kLargestRead = std::size_t{256} << 10;

}  // namespace

bool equal_but_for_case(std::string_view first, std::string_view second) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter;
  };
  return std::ranges::equal(first, second, {}, lower, lower);
}

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() > extension.size() &&
         equal_but_for_case(path.substr(path.size() - extension.size()), extension);
}

std::string counted(Index count, std::string_view noun) {
  return text(count, " ", noun, count == 1 ? "" : "s");
}

std::string in_quotes(std::string_view bytes) {
  constexpr std::size_t kShown = 80;
  std::string shown = "'";
  for (const unsigned char byte : bytes.substr(0, kShown)) {
    shown += byte < ' ' || byte == 127 ? text("\\x", std::hex, byte / 16, byte % 16) : std::string(1, byte);
  }
  return shown + (bytes.size() > kShown ? "...'" : "'");
}

std::optional<double> parse_number(std::string_view field) {
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
#ifdef __cpp_lib_to_chars
  // In libstdc++ this is fast_float, which is not used directly since no wheel has its headers for pip.
  double value = 0;
  const char* const end = std::to_address(field.end());
  const auto result = std::from_chars(std::to_address(field.begin()), end, value);
  return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
#else
  // libc++ lacks that before release 20. strtod would also take space, a second sign and hexadecimal digits.
  if (field.empty() || field[0] == '+' || field.find_first_of("xX \t\n\v\f\r") != std::string_view::npos)
    return std::nullopt;
  static auto* const c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string terminated(field);
  char* end = nullptr;
  errno = 0;
  const double value = strtod_l(terminated.c_str(), &end, c_locale);
  // A subnormal number is in range, though strtod reports it.
  const bool is_out_of_range = errno == ERANGE && (value == 0 || std::isinf(value));
  return !is_out_of_range && end == terminated.c_str() + terminated.size() ? std::optional(value)
                                                                           : std::nullopt;
#endif
}

Input::Input(std::string name, int descriptor, std::FILE* pipe)
    : name_(std::move(name)), descriptor_(descriptor), pipe_(pipe), read_size_(kFirstRead) {}

Input Input::file(const std::string& path) {
  const int descriptor = uninterrupted(
      [&] { return path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC); });
  if (descriptor < 0) fail_system("cannot read " + path);
  Input input(path == "-" ? "standard input" : path, descriptor, nullptr);
  if (has_extension(path, ".gz")) {
    input.gzip_ = gzdopen(descriptor, "rb");
    if (!input.gzip_) throw std::bad_alloc();
  }
  return input;
}

Input Input::command(const std::string& command) {
  std::FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): as Kaldi does.
  if (!pipe) fail_system("cannot run " + in_quotes(command));
  return {"the command " + in_quotes(command), fileno(pipe), pipe};
}

Input::Input(Input&& other) noexcept
    : name_(std::move(other.name_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      pipe_(std::exchange(other.pipe_, nullptr)),
      gzip_(std::exchange(other.gzip_, nullptr)),
      buffer_(std::move(other.buffer_)),
      other_buffer_(std::move(other.other_buffer_)),
      begin_(other.begin_),
      end_(other.end_),
      offset_(other.offset_),
      read_size_(other.read_size_) {}

Input::~Input() {
  if (pipe_) {
    pclose(pipe_);
  } else if (gzip_) {
    gzclose(gzip_);
  } else if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

std::size_t Input::read_into(char* bytes, std::size_t most) {
  if (!gzip_) {
    const ssize_t got = uninterrupted([&] { return read(descriptor_, bytes, most); });
    if (got < 0) fail_system("cannot read " + name_);
    return got;
  }
  const int got = gzread(gzip_, bytes, most);
  int status = Z_OK;
  gzerror(gzip_, &status);
  if (status == Z_ERRNO) fail_system("cannot read " + name_);
  if (status != Z_OK)
    fail(name_, " is not a whole gzip file: it is ", status == Z_BUF_ERROR ? "cut short" : "damaged");
  return got;
}

void Input::refill(std::size_t count) {
  if (descriptor_ < 0) return;
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  while (end_ < count) {
    // The buffer grows only as bytes arrive, so a size that a file merely declares allocates nothing.
    if (buffer_.size() < end_ + read_size_) buffer_.resize(end_ + read_size_);
    const std::size_t got = read_into(buffer_.data() + end_, read_size_);
    if (got == 0) {
      if (!pipe_) return;
      descriptor_ = -1;
      if (pclose(std::exchange(pipe_, nullptr)) != 0) fail(name_, " failed");
      return;
    }
    end_ += got;
    offset_ += got;
    read_size_ = std::min(2 * read_size_, kLargestRead);
  }
}

std::size_t Input::size() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

void Input::switch_buffer() {
  const std::size_t unread = end_ - begin_;
  if (other_buffer_.size() < unread) other_buffer_.resize(unread);
  buffer_.copy(other_buffer_.data(), unread, begin_);
  buffer_.swap(other_buffer_);
  begin_ = 0;
  end_ = unread;
}

void Input::seek(std::size_t offset) {
  if (offset <= offset_ && offset_ - offset <= end_) {
    begin_ = end_ - (offset_ - offset);
    return;
  }
  const auto place = static_cast<off_t>(offset);
  if ((gzip_ ? gzseek(gzip_, place, SEEK_SET) : lseek(descriptor_, place, SEEK_SET)) < 0)
    fail_system("cannot seek in " + name_);
  begin_ = end_ = 0;
  offset_ = offset;
  read_size_ = kFirstRead;
}

}  // namespace lingauss
