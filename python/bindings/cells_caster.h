#pragma once

#include "bindings.h"
#include "lingauss/cells.h"

namespace nanobind::detail {

/// `Cells` from an array as for `Rows`, or from one of the tables of _bridge/cells.py. Nothing is copied, and
/// the library checks that the parts agree.
template <>
struct type_caster<lingauss::Cells> {
  NB_TYPE_CASTER(lingauss::Cells, const_name("lingauss._bridge.cells.Cells"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto read = [&](const char* name, auto& part) {
      return try_cast(getattr(source, name, none()), part, false);
    };
    if (lingauss::Rows rows; try_cast(source, rows, false)) {
      value = rows;
    } else if (hasattr(source, "below")) {
      lingauss::Limits limits;
      const auto read_if_any = [&](const char* name, lingauss::Rows& side) {
        return getattr(source, name, none()).is_none() || read(name, side);
      };
      if (!read("values", rows) || !read_if_any("below", limits.below) || !read_if_any("above", limits.above))
        return false;
      lingauss::Rows keys;
      if (!read_if_any("keys", keys)) return false;
      value = {rows, limits, keys};
    } else if (hasattr(source, "starts")) {
      lingauss::SparseRows sparse;
      if (!read("width", sparse.width) || !read("starts", sparse.starts) ||
          !read("columns", sparse.columns) || !read("values", sparse.values)) {
        return false;
      }
      value = sparse;
    } else {
      ndarray<const std::uint8_t, ndim<2>, device::cpu> codes;
      lingauss::Genotypes genotypes;
      if (!read("codes", codes) || !read("height", genotypes.rows) || !read("first", genotypes.first))
        return false;
      const auto bytes = static_cast<lingauss::Index>(codes.shape(1));
      if ((bytes > 1 && codes.stride(1) != 1) || genotypes.first + genotypes.rows > 4 * bytes) return false;
      genotypes.codes = codes.data();
      genotypes.columns = static_cast<lingauss::Index>(codes.shape(0));
      genotypes.stride = genotypes.columns > 1 ? codes.stride(0) : bytes;
      value = genotypes;
    }
    return true;
  }
};

}  // namespace nanobind::detail
