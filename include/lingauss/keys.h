#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

/// A list of keys or labels, in one block of memory. They are bytes, compared as typed.
class Keys {
 public:
  void push_back(std::string_view key) {
    bytes_ += key;
    ends_.push_back(bytes_.size());
  }

  /// Makes room for `count` keys of `bytes` in all.
  void reserve(Index count, std::size_t bytes) {
    bytes_.reserve(bytes);
    ends_.reserve(count);
  }

  void clear() {
    bytes_.clear();
    ends_.clear();
  }

  /// They last until the list changes.
  [[nodiscard]] std::vector<std::string_view> views() const {
    std::vector<std::string_view> all(size());
    for (Index i = 0; i < size(); ++i) all[i] = (*this)[i];
    return all;
  }

  [[nodiscard]] Index size() const { return std::ssize(ends_); }
  std::string_view operator[](Index i) const {
    const std::size_t begin = i == 0 ? 0 : ends_[i - 1];
    return {bytes_.data() + begin, ends_[i] - begin};
  }

 private:
  std::string bytes_;
  std::vector<std::size_t> ends_;
};

/// Numbers distinct keys from 0, in order of first appearance.
class KeyIndex {
 public:
  static constexpr Index kAbsent = -1;

  /// The key's number, which is `size()` before the call if the key is new.
  Index insert(std::string_view key);
  [[nodiscard]] Index find(std::string_view key) const;

  /// The same for many keys, and several times faster in a large index.
  std::vector<Index> insert_all(const Keys& keys);
  [[nodiscard]] std::vector<Index> find_all(std::span<const std::string_view> keys) const;

  [[nodiscard]] Index size() const { return keys_.size(); }
  [[nodiscard]] const Keys& keys() const { return keys_; }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number_plus_one = 0;
  };
  [[nodiscard]] std::size_t position(std::string_view key, std::uint32_t hash) const;
  Index insert(std::string_view key, std::uint32_t hash);
  void reserve(Index count);

  Keys keys_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

}  // namespace lingauss
