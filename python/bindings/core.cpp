#include <array>
#include <chrono>
#include <system_error>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cells_caster.h"
#include "lingauss/error.h"
#include "lingauss/summary.h"

namespace lingauss {
namespace {

/// A Python object that C++ may copy and drop without holding the GIL.
std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

/// Looks for Ctrl-C and reports progress, but takes the GIL only now and then.
auto python_callback(nb::object report) {
  using Clock = std::chrono::steady_clock;
  static constexpr auto kInterval = std::chrono::milliseconds(50);
  return [report = share(std::move(report)), due = Clock::now() + kInterval, stage = std::string(),
          latest = Progress()](const Progress& progress) mutable {
    if (!progress.stage.empty()) {
      stage = progress.stage;
      latest = progress;
    }
    if (Clock::now() < due) return true;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!stage.empty() && !report->is_none()) (*report)(stage, latest.done, latest.total);
    stage.clear();
    due = Clock::now() + kInterval;
    return true;
  };
}

/// `blocks()` gives an iterator of (rows, labels or None).
Dataset python_stream(nb::object blocks) {
  return Dataset::stream([blocks = share(std::move(blocks))](const Dataset::BlockVisitor& visit) {
    const nb::gil_scoped_acquire gil;
    for (const nb::handle item : (*blocks)()) {
      const Block block = Block::of(nb::cast<Cells>(item[0]), nb::cast<std::span<const Index>>(item[1]));
      const nb::gil_scoped_release released;
      visit(block);
    }
  });
}

nb::bytes to_bytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

/// `run(packed)` gives the packed pass back after it has seen every row.
Dataset python_remote(nb::object run) {
  return Dataset::remote([run = share(std::move(run))](Pass& pass) {
    const nb::gil_scoped_acquire gil;
    const auto result = nb::cast<nb::bytes>((*run)(to_bytes(pack(pass))));
    pass.merge(*unpack({result.c_str(), result.size()}));
  });
}

void bind_passes(nb::module_& module) {
  module.def(
      "run_pass",
      [](const nb::bytes& packed, const Cells& rows, std::span<const Index> labels, Index first_row,
         const Execution& execution) {
        const auto pass = unpack({packed.c_str(), packed.size()});
        if (rows.rows() > 0) {
          const nb::gil_scoped_release released;
          add_block(*pass, Block::of(rows, labels, first_row), execution);
        }
        return to_bytes(pack(*pass));
      },
      "packed"_a, "rows"_a, "labels"_a.none(), "first_row"_a, "execution"_a);
  module.def("merge_passes", [](const std::vector<nb::bytes>& parts) {
    const auto sum = unpack({parts.at(0).c_str(), parts.at(0).size()});
    for (std::size_t i = 1; i < parts.size(); ++i) sum->merge(*unpack({parts[i].c_str(), parts[i].size()}));
    return to_bytes(pack(*sum));
  });
}

/// glibc would hand each block of a stream back to the kernel, and fault the next one in page by page. The
/// setting is process-wide, so only the command line makes it.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

void translate_exception(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InvalidInput& error) {
    PyErr_SetObject(PyExc_ValueError, to_python(error.message()).ptr());
  } catch (const std::system_error& error) {
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), to_text(error.what())).ptr());
  }
}

}  // namespace

nb::object to_python(const Message& message) {
  static constexpr std::array kKinds{"words", "row",         "column",   "position", "gap",  "option",
                                     "flag",  "drop_column", "gap_code", "constant", "offer"};
  nb::list parts;
  for (const Message::Part& part : message.parts) {
    parts.append(nb::make_tuple(to_text(part.text()), kKinds.at(static_cast<std::size_t>(part.kind)),
                                to_text(part.name), to_text(part.value), part.number));
  }
  return nb::module_::import_("lingauss._messages").attr("from_core")(parts);
}

void bind_core(nb::module_& module) {
  nb::register_exception_translator(translate_exception);

  nb::enum_<SimdLevel>(module, "SimdLevel")
      .value("portable", SimdLevel::portable)
      .value("avx2", SimdLevel::avx2)
      .value("avx512", SimdLevel::avx512);
  module.def("keep_freed_memory", keep_freed_memory);
  module.def("simd_level", simd_level);
  module.def("limit_simd_level", limit_simd_level);

  nb::class_<Execution>(module, "Execution")
      .def(
          "__init__",
          [](Execution* self, int threads, nb::object progress) {
            new (self) Execution{threads, python_callback(std::move(progress))};
          },
          "threads"_a = 0, "progress"_a = nb::none())
      .def_ro("threads", &Execution::threads);

  nb::class_<Dataset>(module, "Dataset")
      .def(nb::init<Cells, std::span<const Index>>(), "rows"_a, "labels"_a = nb::none(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def_static("stream", python_stream)
      .def_static("remote", python_remote)
      .def("set_column_names", &Dataset::set_column_names);
  bind_passes(module);

  nb::class_<FitSummary>(module, "FitSummary")
      .def(nb::init<>())
      .def_ro("rows", &FitSummary::rows)
      .def_ro("identities", &FitSummary::identities)
      .def_ro("iterations", &FitSummary::iterations)
      .def_ro("converged", &FitSummary::converged)
      .def_ro("log_likelihood", &FitSummary::log_likelihood)
      .def_ro("log_likelihood_history", &FitSummary::log_likelihood_history)
      .def_prop_ro("warnings", [](const FitSummary& self) { return self.warnings; });
}

}  // namespace lingauss
