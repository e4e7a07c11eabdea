#include "io/model/tensor_file.h"

#include <zlib.h>

#include <cstring>
#include <iomanip>
#include <nlohmann/json.hpp>

#include "io/text/input.h"
#include "lingauss/limits.h"

namespace lingauss {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kChecksumKey = R"("checksum":")";
constexpr std::string_view kNoChecksum = "00000000";

template <class T>
constexpr std::string_view kTypeName = std::is_same_v<T, double>  ? "F64"
                                       : std::is_same_v<T, float> ? "F32"
                                       : std::is_same_v<T, char>  ? "U8"
                                                                  : "I64";

std::string checksum_of(const std::vector<std::string_view>& pieces) {
  uLong crc = 0;
  for (const std::string_view piece : pieces) {
    // A null pointer, which an empty piece may have, would start the sum anew.
    if (!piece.empty()) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
  }
  return text(std::hex, std::setfill('0'), std::setw(8), crc);
}

/// Where the checksum's digits are. Quotes inside JSON text are escaped, so no user's text can match.
std::size_t checksum_position(std::string_view header) {
  const std::size_t key = header.find(kChecksumKey);
  if (key == std::string_view::npos || key + kChecksumKey.size() + kNoChecksum.size() > header.size()) {
    fail("it is damaged: it has no checksum");
  }
  return key + kChecksumKey.size();
}

std::string checksum_of_file(std::string_view bytes, std::size_t position) {
  return checksum_of({bytes.substr(0, position), kNoChecksum, bytes.substr(position + kNoChecksum.size())});
}

}  // namespace

void seal(std::string& bytes) {
  const std::size_t position = checksum_position(bytes);
  bytes.replace(position, kNoChecksum.size(), checksum_of_file(bytes, position));
}

std::size_t TensorFile::check_start(std::string_view bytes) {
  if (bytes.starts_with(std::string_view("\0B<Plda>", 8)) || bytes.starts_with("<Plda>")) {
    fail("it is Kaldi's model; convert it with 'lingauss import kaldi'");
  }
  if (bytes.size() < 9 || bytes[8] != '{') fail("it is not a lingauss file, or it is damaged");
  std::uint64_t size = 0;
  std::memcpy(&size, &bytes[0], sizeof size);
  if (size > kMaxHeaderBytes)
    fail("it is damaged: it declares a header of ", size, " bytes, and the limit is ", kMaxHeaderBytes);
  return 8 + size;
}

TensorFile::TensorFile(std::string_view bytes) {
  const std::size_t header_end = check_start(bytes);
  if (header_end > bytes.size()) fail("it is damaged: it is cut off in its header");
  const std::string_view data = bytes.substr(header_end);
  try {
    // A real header nests three deep.
    const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
      if (depth > 8) fail("it is not a lingauss file, or it is damaged");
      return true;
    };
    Json header = Json::parse(bytes.substr(8, header_end - 8), limit_depth);
    metadata_ = header.value("__metadata__", metadata_);
    if (metadata_["format"] != "lingauss") fail("it is not a lingauss file, or it is damaged");
    if (parse_number(text_of("version")).value_or(0) > kFormatVersion) {
      fail("it has format version ", text_of("version"), ", which is newer than this lingauss reads (",
           kFormatVersion, "). Upgrade lingauss");
    }
    const std::size_t position = checksum_position(bytes.substr(0, header_end));
    if (checksum_of_file(bytes, position) != text_of("checksum")) {
      fail("it is damaged or cut off: its checksum does not match");
    }
    header.erase("__metadata__");
    for (const auto& [name, entry] : header.items()) {
      const auto [begin, end] = entry.at("data_offsets").get<std::array<std::size_t, 2>>();
      if (begin > end || end > data.size())
        fail("it is damaged: the tensor ", in_quotes(name), " lies outside it");
      tensors_[name] = {entry.at("dtype"), entry.at("shape").get<std::vector<Index>>(),
                        data.substr(begin, end - begin)};
    }
  } catch (const Json::exception&) {
    fail("it is damaged: its header cannot be read");
  }
}

std::vector<std::string_view> TensorFile::pieces() {
  metadata_["format"] = "lingauss";
  metadata_["version"] = std::to_string(kFormatVersion);
  metadata_["checksum"] = kNoChecksum;
  Json header = {{"__metadata__", metadata_}};
  std::vector<std::string_view> pieces(1);
  std::size_t offset = 0;
  // Wider types go first, so that each tensor is aligned.
  for (const std::string_view type : {"F64", "I64", "F32", "U8"}) {
    for (const auto& [name, tensor] : tensors_) {
      if (tensor.type != type) continue;
      header[name] = {
          {"dtype", type}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + tensor.bytes.size()}}};
      offset += pieces.emplace_back(tensor.bytes).size();
    }
  }
  std::string json = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  json.append(-json.size() % 8, ' ');
  const std::uint64_t size = json.size();
  std::string& start =
      owned_.emplace_back(std::string(reinterpret_cast<const char*>(&size), sizeof size) + json);
  pieces[0] = start;
  checksum_of(pieces).copy(&start[checksum_position(start)], kNoChecksum.size());
  return pieces;
}

const std::string& TensorFile::text_of(const std::string& name) const {
  const auto found = metadata_.find(name);
  if (found == metadata_.end()) fail("it is damaged: it lacks ", in_quotes(name));
  return found->second;
}

template <class T>
void TensorFile::put_view(const std::string& name, const T* values, std::vector<Index> shape) {
  std::size_t bytes = sizeof(T);
  for (const Index extent : shape) bytes *= extent;
  tensors_[name] = {
      std::string(kTypeName<T>), std::move(shape), {reinterpret_cast<const char*>(values), bytes}};
}

template <class T>
MatrixOf<T> TensorFile::matrix_of(const std::string& name, std::size_t dimensions) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) fail("it is damaged: it lacks ", in_quotes(name));
  const auto& [type, shape, bytes] = found->second;
  const Index rows = shape.empty() ? 1 : shape[0];
  const Index columns = shape.size() < 2 ? 1 : shape[1];
  constexpr Index kMostRows = Index{1} << 36;
  if (type != kTypeName<T> || shape.size() != dimensions || rows < 0 || rows > kMostRows || columns < 0 ||
      columns > 16 * kMaxColumns || rows * columns * sizeof(T) != bytes.size()) {
    fail("it is damaged: the tensor ", in_quotes(name), " has the wrong type or shape");
  }
  MatrixOf<T> matrix(rows, columns);
  if (!bytes.empty()) std::memcpy(matrix.data(), &bytes[0], bytes.size());
  return matrix;
}

void TensorFile::put(const std::string& name, const std::vector<std::string>& list) {
  std::string joined;
  std::vector<Index> lengths;
  for (const std::string& item : list) {
    joined += item;
    lengths.push_back(std::ssize(item));
  }
  put_copy(name + ".bytes", joined.data(), {std::ssize(joined)});
  put(name + ".lengths", lengths);
}

void TensorFile::get(const std::string& name, std::vector<std::string>& list) const {
  std::vector<char> joined;
  std::vector<Index> lengths;
  get(name + ".bytes", joined);
  get(name + ".lengths", lengths);
  list.clear();
  auto at = joined.begin();
  for (const Index length : lengths) {
    if (length < 0 || length > joined.end() - at)
      fail("it is damaged: the list ", in_quotes(name), " does not add up");
    list.emplace_back(at, at + length);
    at += length;
  }
}

template void TensorFile::put_view(const std::string&, const float*, std::vector<Index>);
template void TensorFile::put_view(const std::string&, const double*, std::vector<Index>);
template void TensorFile::put_view(const std::string&, const Index*, std::vector<Index>);
template void TensorFile::put_view(const std::string&, const char*, std::vector<Index>);
template MatrixOf<float> TensorFile::matrix_of(const std::string&, std::size_t) const;
template MatrixOf<double> TensorFile::matrix_of(const std::string&, std::size_t) const;
template MatrixOf<Index> TensorFile::matrix_of(const std::string&, std::size_t) const;
template MatrixOf<char> TensorFile::matrix_of(const std::string&, std::size_t) const;

}  // namespace lingauss
