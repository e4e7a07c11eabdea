#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "base/simd.h"
#include "linalg/packed.h"

namespace lingauss {

/// One positive definite system A x = b in each SIMD lane, for use inside `with_simd`: a packed triangle
/// whose last row is b. The work goes by panels of four columns, with the narrow one first. So a system that
/// is padded at its start with the identity gives the same bits as it would alone.
template <int Bytes>
struct LaneSystems {
  using V = Lanes<double, Bytes>;
  static constexpr Index kLanes = Bytes / 8;
  static constexpr int kPanel = 4;
  /// The rows of a panel that the registers hold.
  static constexpr int kHeight = Bytes == 64 ? 4 : 2;

  Index size;
  V* values;
  /// `room_for(size)` vectors.
  V* room;

  static Index room_for(Index size) { return (kPanel + 1) * size; }

  [[nodiscard]] V* row(Index i) const { return values + triangle(i); }

  /// A = L D L' with a unit diagonal in L, whose place 1 / D takes. The last row becomes D^-1 L^-1 b.
  void factorise() const {
    const Index narrow = size % kPanel;
    if (narrow == 1) factorise_panel<1>(0);
    if (narrow == 2) factorise_panel<2>(0);
    if (narrow == 3) factorise_panel<3>(0);
    for (Index j = narrow; j < size; j += kPanel) factorise_panel<kPanel>(j);
  }

  /// log |A| and b'x of the first `count` lanes, straight after `factorise`.
  void summarise(Index count, double* log_determinants, double* explained) const {
    using Bits = Lanes<std::uint64_t, Bytes>;
    constexpr std::uint64_t kOne = 0x3ffULL << 52U;
    V quadratic = {};
    for (Index j = 0; j < size; ++j) quadratic += row(size)[j] * row(size)[j] * pivots()[j];
    // The product's exponent is kept apart, so that it cannot overflow.
    V product = V{} + 1;
    Bits exponent = {};
    for (Index j = size - 1; j >= 0; --j) {
      const auto bits = reinterpret_cast<Bits>(product * pivots()[j]);
      exponent += (bits >> 52U) - (kOne >> 52U);
      product = reinterpret_cast<V>((bits << 12U >> 12U) | kOne);
    }
    for (Index lane = 0; lane < count; ++lane) {
      log_determinants[lane] =
          std::log(product[lane]) +
          std::numbers::ln2 * static_cast<double>(static_cast<std::int64_t>(exponent[lane]));
      explained[lane] = quadratic[lane];
    }
  }

  /// The last row becomes L'^-1 times itself, which after `factorise` is x.
  void substitute() const {
    V* last = row(size);
    Index i = size - 1;
    for (; i > 1; i -= 2) {
      const V* lower = row(i);
      const V* upper = row(i - 1);
      const V x = last[i];
      const V y = last[i - 1] -= lower[i - 1] * x;
      for (Index j = 0; j < i - 1; ++j) last[j] = last[j] - lower[j] * x - upper[j] * y;
    }
    if (i == 1) last[0] -= row(1)[0] * last[1];
  }

  /// The factors become A^-1.
  void invert() const {
    const Index narrow = size % kPanel;
    for (Index j = size - kPanel; j >= 0; j -= kPanel) invert_panel<kPanel>(j);
    if (narrow == 1) invert_panel<1>(0);
    if (narrow == 2) invert_panel<2>(0);
    if (narrow == 3) invert_panel<3>(0);
  }

 private:
  [[nodiscard]] V* pivots() const { return room + kPanel * size; }

  /// Calls `run(0)` to `run(Count - 1)`, unrolled, so that arrays of vectors stay in registers.
  template <int Count>
  [[gnu::always_inline]] static void unrolled(const auto& run) {
#pragma GCC unroll 5
    for (int k = 0; k < Count; ++k) run(k);
  }

  template <int Width>
  void factorise_panel(Index j) const {
    using Bits = Lanes<std::int64_t, Bytes>;
    // The panel's own triangle, and below it b.
    V* rows[Width + 1];
    V rest[Width + 1][Width] = {};
    unrolled<Width + 1>([&](int r) {
      rows[r] = row(r < Width ? j + r : size);
      unrolled<Width>([&](int c) {
        if (c <= r) rest[r][c] = rows[r][j + c];
      });
    });
    // The room gets the panel's rows of L D. Only a whole panel has columns before it.
    const Index before = Width == kPanel ? j : 0;
    for (Index k = 0; k < before; ++k) {
      V own[Width + 1];
      unrolled<Width + 1>([&](int r) { own[r] = rows[r][k]; });
      const V pivot = pivots()[k];
      unrolled<Width>([&](int c) {
        const V scaled = room[k * kPanel + c] = own[c] * pivot;
        unrolled<Width + 1>([&](int r) {
          if (c <= r) rest[r][c] -= own[r] * scaled;
        });
      });
    }
    V reciprocals[Width];
    unrolled<Width>([&](int c) {
      // Rounding can push a pivot of a nearly singular matrix to zero or below.
      const V pivot = pivots()[j + c] =
          reinterpret_cast<V>(reinterpret_cast<Bits>(rest[c][c]) & INT64_MAX) + 1e-17 * rows[c][j + c];
      rows[c][j + c] = reciprocals[c] = 1 / pivot;
      unrolled<Width + 1>([&](int r) {
        if (r <= c) return;
        const V factor = rows[r][j + c] = rest[r][c] * reciprocals[c];
        unrolled<Width>([&](int later) {
          if (later > c && later <= r) rest[r][later] -= factor * rest[later][c];
        });
      });
    });

    for (Index i = j + Width; i < size; i += kHeight) {
      V* below[kHeight];
      V block[kHeight][Width];
      unrolled<kHeight>([&](int r) {
        below[r] = row(i + r);
        unrolled<Width>([&](int c) { block[r][c] = below[r][j + c]; });
      });
      for (Index k = 0; k < before; ++k) {
        unrolled<kHeight>([&](int r) {
          const V own = -below[r][k];
          unrolled<Width>([&](int c) { block[r][c] += own * room[k * kPanel + c]; });
        });
      }
      unrolled<kHeight>([&](int r) {
        unrolled<Width>([&](int c) {
          const V factor = below[r][j + c] = block[r][c] * reciprocals[c];
          unrolled<Width>([&](int later) {
            if (later > c) block[r][later] -= factor * rest[later][c];
          });
        });
      });
    }
  }

  /// With J the panel and Z the inverse of the block T after it, and B = -L_TJ L_JJ^-1, the inverse has Z B
  /// below the panel and (L_JJ D_J L_JJ')^-1 + B'Z B within it.
  template <int Width>
  void invert_panel(Index j) const {
    const Index first = j + Width;
    V* rows[Width];
    unrolled<Width>([&](int r) { rows[r] = row(j + r) + j; });
    for (Index k = first; k < size; ++k) {
      V own[Width];
      unrolled<Width>([&](int back) {
        const int c = Width - 1 - back;
        own[c] = -row(k)[j + c];
        unrolled<Width>([&](int later) {
          if (later > c) own[c] -= own[later] * rows[later][c];
        });
      });
      unrolled<Width>([&](int c) { room[k * kPanel + c] = own[c]; });
    }

    for (Index i = first; i < size; i += kHeight) {
      V* below[kHeight];
      V block[kHeight][Width] = {};
      unrolled<kHeight>([&](int r) { below[r] = row(i + r); });
      const auto add = [&](Index k, const auto& place_in_row) {
        unrolled<kHeight>([&](int r) {
          const V own = *place_in_row(r);
          unrolled<Width>([&](int c) { block[r][c] += own * room[k * kPanel + c]; });
        });
      };
      for (Index k = first; k < i; ++k) add(k, [&](int r) { return below[r] + k; });
      unrolled<kHeight>(
          [&](int s) { add(i + s, [&](int r) { return below[std::max(r, s)] + i + std::min(r, s); }); });
      const V* down = row(i + kHeight) + i;
      for (Index k = i + kHeight; k < size; down += ++k) add(k, [&](int r) { return down + r; });
      unrolled<kHeight>([&](int r) { unrolled<Width>([&](int c) { below[r][j + c] = block[r][c]; }); });
    }

    V within[Width][Width] = {};
    unrolled<Width>([&](int back) {
      const int c = Width - 1 - back;
      within[c][c] = rows[c][c];
      unrolled<Width>([&](int r) {
        if (r <= c) return;
        unrolled<Width>([&](int k) {
          if (k > c) within[r][c] -= within[std::max(r, k)][std::min(r, k)] * rows[k][c];
        });
        within[c][c] -= within[r][c] * rows[r][c];
      });
    });
    const V* product = row(first) + j;
    for (Index k = first; k < size; product += ++k) {
      unrolled<Width>([&](int r) {
        unrolled<Width>([&](int c) {
          if (c <= r) within[r][c] += room[k * kPanel + r] * product[c];
        });
      });
    }
    unrolled<Width>([&](int r) {
      unrolled<Width>([&](int c) {
        if (c <= r) rows[r][c] = within[r][c];
      });
    });
  }
};

}  // namespace lingauss
