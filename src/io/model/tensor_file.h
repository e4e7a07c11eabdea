#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "lingauss/matrix.h"

// The safetensors container: the length of a JSON header, that header, then the tensors' bytes. Its metadata
// holds the format's name and version, and the CRC-32 of the whole file with those eight digits as zeros.

namespace lingauss {

/// The one that this release writes. It reads the earlier ones too.
inline constexpr int kFormatVersion = 3;

class TensorFile {
 public:
  TensorFile() = default;
  /// Checks the whole file. The tensors stay in `bytes`, which must outlive this.
  explicit TensorFile(std::string_view bytes);
  TensorFile(const TensorFile&) = delete;

  /// Refuses a file by its first bytes, so that a wrong one is never read whole. Returns the header's end.
  static std::size_t check_start(std::string_view bytes);

  /// The file in pieces, to be written one after another. They last as long as this does.
  std::vector<std::string_view> pieces();

  void put_text(const std::string& name, std::string value) { metadata_[name] = std::move(value); }
  [[nodiscard]] const std::string& text_of(const std::string& name) const;

  [[nodiscard]] bool has(const std::string& name) const {
    return tensors_.contains(name) || metadata_.contains(name);
  }

  /// T is float, double, Index or char. The values are not copied, so they must outlive this.
  template <class T>
  void put_view(const std::string& name, const T* values, std::vector<Index> shape);
  /// An empty shape makes a scalar.
  template <class T>
  void put_copy(const std::string& name, const T* values, std::vector<Index> shape) {
    put_view(name, values, std::move(shape));
    tensors_[name].bytes = owned_.emplace_back(tensors_[name].bytes);
  }
  template <class T>
  [[nodiscard]] MatrixOf<T> matrix_of(const std::string& name, std::size_t dimensions = 2) const;

  void put(const std::string& name, const Matrix& matrix) {
    put_view(name, matrix.data(), {matrix.rows(), matrix.cols()});
  }
  void put(const std::string& name, const Vector& vector) { put_view(name, vector.data(), {vector.size()}); }
  template <class T>
  void put(const std::string& name, const std::vector<T>& list) {
    put_copy(name, list.data(), {std::ssize(list)});
  }
  void put(const std::string& name, const std::vector<std::string>& list);
  void put(const std::string& name, double value) { put_copy(name, &value, {}); }
  void put(const std::string& name, Index value) { put_copy(name, &value, {}); }

  void get(const std::string& name, Matrix& matrix) const { matrix = matrix_of<double>(name); }
  void get(const std::string& name, Vector& vector) const { vector = matrix_of<double>(name, 1); }
  template <class T>
  void get(const std::string& name, std::vector<T>& list) const {
    const MatrixOf<T> values = matrix_of<T>(name, 1);
    list.assign(values.data(), values.data() + values.size());
  }
  void get(const std::string& name, std::vector<std::string>& list) const;
  void get(const std::string& name, double& value) const { value = matrix_of<double>(name, 0)(0, 0); }
  void get(const std::string& name, Index& value) const { value = matrix_of<Index>(name, 0)(0, 0); }

 private:
  struct Tensor {
    std::string type;
    std::vector<Index> shape;
    std::string_view bytes;
  };

  std::map<std::string, std::string> metadata_;
  std::map<std::string, Tensor> tensors_;
  std::deque<std::string> owned_;
};

/// Sets the checksum of a file's bytes to what they now are.
void seal(std::string& bytes);

}  // namespace lingauss
