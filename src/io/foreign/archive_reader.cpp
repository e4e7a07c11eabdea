#include <cmath>
#include <cstring>
#include <system_error>
#include <utility>

#include "base/simd.h"
#include "io/foreign/kaldi_objects.h"
#include "io/foreign/scp_location.h"
#include "io/text/lines.h"
#include "io/text/specifier.h"
#include "lingauss/kaldi.h"

namespace lingauss {
namespace {

/// Enough work for several threads, while a few blocks still fit in the last-level cache.
constexpr Index kBlockBytes = Index{8} << 20;
/// Fetching a row's place from memory takes as long as parsing this many.
constexpr Index kRowsAhead = 4;

/// Copies values that may be unaligned, and returns whether all are finite. Looking at the copy instead would
/// wait for its stores.
template <class T>
bool copy_finite(const char* bytes, Index count, T* out) {
  return with_simd([=]<int Bytes>() {
    int others = 0;
    for (Index j = 0; j < count; ++j) {
      T value;
      std::memcpy(&value, bytes + j * sizeof(T), sizeof(T));
      others |= !(std::abs(value) <= std::numeric_limits<T>::max());
      out[j] = value;
    }
    return others == 0;
  });
}

/// Vectors on their way into a block.
class BlockBuilder {
 public:
  void add(std::string_view key, const KaldiObject& vector) {
    const Index row = block_.keys.size();
    const bool single = vector.precision == Precision::float32;
    if (row == 0) {
      capacity_ = std::max<Index>(1, kBlockBytes / std::ssize(vector.bytes));
      if (single) block_.values.emplace<MatrixOf<float>>(capacity_, vector.columns);
      if (!single) block_.values.emplace<Matrix>(capacity_, vector.columns);
    }
    if (const auto* floats = std::get_if<MatrixOf<float>>(&block_.values); floats && !single) {
      Matrix widened(capacity_, vector.columns);
      widened.topRows(row) = floats->topRows(row).cast<double>();
      block_.values = std::move(widened);
    }
    bool is_finite = false;
    if (auto* doubles = std::get_if<Matrix>(&block_.values); doubles && single) {
      doubles->row(row) = vector.to_matrix();
    } else {
      std::visit(
          [&](auto& values) {
            prefetch(&values(std::min(row + kRowsAhead, capacity_ - 1), 0), values.cols());
            is_finite = copy_finite(std::to_address(vector.bytes.begin()), values.cols(), &values(row, 0));
          },
          block_.values);
    }
    try {
      if (!is_finite) count_gaps(block_.rows(), row, 0);
    } catch (const InvalidRow& error) {
      fail("it ", error.problem());
    }
    block_.keys.push_back(key);
  }

  [[nodiscard]] bool is_full() const { return block_.keys.size() == capacity_; }

  std::optional<KeyedRows> finish() {
    if (block_.keys.size() == 0) return std::nullopt;
    std::visit([&](auto& values) { values.conservativeResize(block_.keys.size(), Eigen::NoChange); },
               block_.values);
    return std::move(block_);
  }

 private:
  KeyedRows block_;
  Index capacity_ = -1;
};

}  // namespace

class ArchiveReader::State {
 public:
  State(const std::string& source, bool allow_pipes) : specifier_(source), allow_pipes_(allow_pipes) {
    if (specifier_.archive && specifier_.list)
      fail(in_quotes(source), " must name one of ark and scp, not both");
    if (specifier_.list) {
      list_.emplace(specifier_.open());
    } else {
      input_.emplace(specifier_.open());
    }
  }

  std::optional<KeyedRows> next() {
    BlockBuilder block;
    while (!ended_ && !block.is_full()) {
      if (list_) {
        read_listed(*list_, block);
      } else if (input_) {
        read_archived(*input_, block);
      }
    }
    return block.finish();
  }

  std::vector<std::string> warnings;

 private:
  void add_vector(const KaldiObject& object, BlockBuilder& block) {
    if (object.bytes.empty()) fail("it is empty");
    if (object.rows != 1)
      fail("it is a matrix of ", object.rows, " rows, where one vector for a sample is due");
    if (columns_ != 0 && object.columns != columns_) {
      fail("it has ", object.columns, " values, but the vectors before it have ", columns_);
    }
    columns_ = object.columns;
    block.add(key_, object);
  }

  void refuse_or_warn(const std::string& message, std::string_view loss = "") {
    if (!specifier_.permissive) fail(message);
    warnings.push_back(text("Passed over ", message, loss));
  }

  void read_archived(Input& input, BlockBuilder& block) {
    bool has_key = false;
    try {
      const std::string_view key = KaldiParser::take_word(input);
      ended_ = key.empty();
      if (ended_) return;
      key_ = key;
      has_key = true;
      add_vector(parser_.take_object(input), block);
    } catch (const InvalidInput& error) {
      ended_ = true;  // An archive has no index, so nothing after the damage can be found.
      const std::string entry =
          key_.empty() ? "" : (has_key ? ", key " : ", after the key ") + in_quotes(key_);
      refuse_or_warn(text(input.name(), entry, ": ", error.what()),
                     ". Any entries after it are left out too");
    }
  }

  Input& open_location(const ScpLocation& location) {
    if (location.is_command) {
      open_path_.clear();
      return input_.emplace(Input::command(std::string(location.source)));
    }
    if (!input_ || open_path_.empty() || location.source != open_path_) {
      input_.reset();
      open_path_ = location.source;
      input_.emplace(Input::file(open_path_));
    }
    input_->seek(location.offset);
    return *input_;
  }

  /// Ranges take one row after another from the same matrix, which is then read once.
  const KaldiObject& object_at(const ScpLocation& location) {
    if (object_location_.empty() || location.object != object_location_) {
      object_location_.clear();
      object_ = parser_.take_object(open_location(location));
      if (!location.range.empty()) object_location_ = location.object;
    }
    return object_;
  }

  void read_listed(LineReader& list, BlockBuilder& block) {
    ended_ = !list.next_line(fields_);
    if (ended_) return;
    list.check_key(fields_[0]);
    key_ = fields_[0];
    const auto place = [&] { return text(list.place(fields_[0]), ", key ", in_quotes(key_), ": "); };
    if (fields_.size() < 2) fail(place(), "the key has no location");
    const std::string_view spelled(fields_[1].begin(), fields_.back().end());
    const ScpLocation location(spelled);
    if (location.is_command && !allow_pipes_) {
      fail(place(), "its location is the command ", in_quotes(spelled), ", which runs only with ",
           mention::option("allow_pipes"));
    }
    try {
      const KaldiObject& object = object_at(location);
      add_vector(location.range.empty() ? object : select_range(object, location.range), block);
    } catch (const InvalidInput& error) {
      refuse_or_warn(text(place(), spelled, ": ", error.what()));
    } catch (const std::system_error& error) {
      refuse_or_warn(
          text(place(), error.what(), " (paths in an scp file are relative to the working directory)"));
    }
  }

  Specifier specifier_;
  bool allow_pipes_;
  std::optional<LineReader> list_;
  std::optional<Input> input_;
  std::string open_path_;
  KaldiObject object_;
  /// Of `object_`, or empty.
  std::string object_location_;
  KaldiParser parser_;
  Fields fields_;
  std::string key_;
  Index columns_ = 0;
  bool ended_ = false;
};

ArchiveReader::ArchiveReader(const std::string& source, bool allow_pipes)
    : state_(std::make_unique<State>(source, allow_pipes)) {}
ArchiveReader::ArchiveReader(ArchiveReader&&) noexcept = default;
ArchiveReader& ArchiveReader::operator=(ArchiveReader&&) noexcept = default;
ArchiveReader::~ArchiveReader() = default;

std::optional<KeyedRows> ArchiveReader::next() { return state_->next(); }

std::vector<std::string> ArchiveReader::take_warnings() { return std::exchange(state_->warnings, {}); }

}  // namespace lingauss
