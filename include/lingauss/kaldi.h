#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lingauss/keys.h"
#include "lingauss/verifier.h"

namespace lingauss {

struct KeyedRows {
  Keys keys;
  /// float32 where every one of these vectors is stored so.
  std::variant<MatrixOf<float>, Matrix> values;

  [[nodiscard]] Rows rows() const {
    return std::visit([](const auto& matrix) { return Rows(matrix); }, values);
  }
};

/// Reads Kaldi vectors in blocks, from archives and scp lists, binary or text.
class ArchiveReader {
 public:
  /// `source` is a path that ends in .ark or .scp, or a specifier such as `ark:-` or `scp,p:a.scp`. A command
  /// in the specifier is the caller's own, and runs. One in an scp file runs only with `allow_pipes`.
  explicit ArchiveReader(const std::string& source, bool allow_pipes = false);
  ArchiveReader(ArchiveReader&&) noexcept;
  ArchiveReader& operator=(ArchiveReader&&) noexcept;
  ~ArchiveReader();

  /// The next few megabytes, or nothing at the end.
  std::optional<KeyedRows> next();
  /// What the option `p` has passed over since the last call.
  std::vector<std::string> take_warnings();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Writes Kaldi vectors. Nothing appears until `commit`.
class ArchiveWriter {
 public:
  /// `target` is a path, `ark:FILE`, `ark,t:FILE` or `ark,scp:ARCHIVE,LIST`.
  explicit ArchiveWriter(const std::string& target);
  ArchiveWriter(ArchiveWriter&&) noexcept;
  ArchiveWriter& operator=(ArchiveWriter&&) noexcept;
  ~ArchiveWriter();

  void write(const Keys& keys, Rows rows);
  void commit();
  /// Drops what was written. So does destruction before `commit`.
  void discard() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct KaldiImport {
  std::filesystem::path plda;
  /// With either of these, vectors are then scaled to the length sqrt(d), as in Kaldi's recipes.
  std::optional<std::filesystem::path> mean = std::nullopt;
  std::optional<std::filesystem::path> transform = std::nullopt;
  /// The scorer's own normalisation: `kaldi`, `simple` or `none`.
  Rescaling normalization = Rescaling::kaldi;
  /// The length of a raw vector, which tells whether the transform's last column is an offset. The mean
  /// gives it too. With neither, the last of an odd number of columns is an offset, unless the transform is
  /// square.
  std::optional<Index> columns = std::nullopt;
};

Verifier import_kaldi(const KaldiImport& files);

/// Writes `plda`, and `mean.vec` and `transform.mat` where the chain needs them. Refuses a chain that these
/// cannot express. Returns what the user must know to get the same scores, a sentence each.
std::vector<std::string> export_kaldi(const Verifier& verifier, const std::filesystem::path& directory);

}  // namespace lingauss
