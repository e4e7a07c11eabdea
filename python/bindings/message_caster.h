#pragma once

#include <nanobind/nanobind.h>

#include "lingauss/message.h"

namespace lingauss {

/// A `lingauss._messages.Message`, which is a `str` that keeps the parts.
nanobind::object to_python(const Message& message);

}  // namespace lingauss

template <>
struct nanobind::detail::type_caster<lingauss::Message> {
  NB_TYPE_CASTER(lingauss::Message, const_name("str"))

  static handle from_cpp(const lingauss::Message& message, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    try {
      return lingauss::to_python(message).release();
    } catch (python_error& error) {
      error.restore();
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return {};
  }
};
