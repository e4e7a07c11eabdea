#pragma once

#include <nanobind/eigen/dense.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <span>

#include "lingauss/dataset.h"
#include "message_caster.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace lingauss {

using Texts = nb::typed<nb::list, nb::str>;
using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

void bind_cells(nb::module_& module);
/// Keys, and messages that quote them, are users' bytes and need not be UTF-8.
inline nb::str to_text(std::string_view bytes) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(std::to_address(bytes.begin()), std::ssize(bytes), "backslashreplace"));
}

inline Texts to_texts(const std::vector<std::string>& messages) {
  Texts texts;
  for (const std::string& message : messages) texts.append(to_text(message));
  return texts;
}

/// Becomes a NumPy array, where a std::vector would become a list.
template <class T>
Eigen::Vector<T, Eigen::Dynamic> to_array(const std::vector<T>& values) {
  return Eigen::Map<const Eigen::Vector<T, Eigen::Dynamic>>(values.data(), std::ssize(values));
}

void load_scipy_blas();
void bind_clustering(nb::module_& module);
void bind_core(nb::module_& module);
void bind_estimators(nb::module_& module);
void bind_files(nb::module_& module);
void bind_filling(nb::module_& module);
void bind_identity(nb::module_& module);
void bind_metrics(nb::module_& module);
void bind_models(nb::module_& module);
void bind_packed_tables(nb::module_& module);
void bind_schema(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_validation(nb::module_& module);
void bind_latent(nb::module_& module);

}  // namespace lingauss

namespace nanobind::detail {

/// `Rows` from a C-ordered float32 or float64 array, without a copy.
template <>
struct type_caster<lingauss::Rows> {
  NB_TYPE_CASTER(lingauss::Rows, const_name("numpy.ndarray"))

  make_caster<ndarray<ro, ndim<2>, c_contig, device::cpu>> array;

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    if (!array.from_python(source, 0, cleanup)) return false;
    const auto rows = static_cast<lingauss::Index>(array.value.shape(0));
    const auto columns = static_cast<lingauss::Index>(array.value.shape(1));
    if (array.value.dtype() == dtype<float>()) {
      value = {static_cast<const float*>(array.value.data()), rows, columns, columns};
    } else if (array.value.dtype() == dtype<double>()) {
      value = {static_cast<const double*>(array.value.data()), rows, columns, columns};
    } else {
      return false;
    }
    return true;
  }
};

/// A span from a contiguous vector of exactly that type, without a copy.
template <class T>
struct type_caster<std::span<const T>> {
  NB_TYPE_CASTER(std::span<const T>, (make_caster<ndarray<numpy, T>>::Name))

  make_caster<ndarray<const T, ndim<1>, c_contig, device::cpu>> array;

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    if (source.is_none()) return true;
    if (!array.from_python(source, 0, cleanup)) return false;
    value = {array.value.data(), array.value.size()};
    return true;
  }
};

}  // namespace nanobind::detail
