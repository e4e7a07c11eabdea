#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/checks.h"
#include "lingauss/matrix.h"

namespace lingauss {

/// Carries a pass between processes. One list, `wire(a, b, c)`, serves for both writing and reading. It
/// takes plain values, Eigen matrices, strings, vectors, and classes with a member `exchange(Wire&)`.
class Wire {
 public:
  /// Writes.
  Wire() = default;
  /// Reads.
  explicit Wire(std::string_view bytes) : unread_(bytes), reading_(true) {}

  template <class... Members>
  void operator()(Members&... members) {
    (carry(members), ...);
  }

  [[nodiscard]] bool reading() const { return reading_; }
  std::string take() { return std::move(written_); }

 private:
  template <class T>
  void carry(T& member) {
    if constexpr (requires { member.exchange(*this); }) {
      member.exchange(*this);
    } else if constexpr (requires { member.rows(); }) {
      Index rows = member.rows();
      Index columns = member.cols();
      (*this)(rows, columns);
      member.resize(rows, columns);
      carry_bytes(member.data(), member.size() * sizeof(typename T::Scalar));
    } else if constexpr (requires { member.resize(0); }) {
      auto size = member.size();
      carry(size);
      member.resize(size);
      if constexpr (std::is_arithmetic_v<typename T::value_type>) {
        carry_bytes(member.data(), size * sizeof(typename T::value_type));
      } else {
        for (auto& item : member) carry(item);
      }
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      carry_bytes(&member, sizeof(T));
    }
  }

  void carry_bytes(void* bytes, std::size_t size) {
    if (size == 0) return;
    if (!reading_) {
      written_.append(static_cast<const char*>(bytes), size);
      return;
    }
    if (size > unread_.size()) fail("a packed pass is cut off");
    std::memcpy(bytes, unread_.data(), size);
    unread_.remove_prefix(size);
  }

  std::string written_;
  std::string_view unread_;
  bool reading_ = false;
};

}  // namespace lingauss
