#include <nanobind/stl/function.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "lingauss/table_schema.h"

namespace lingauss {

void bind_schema(nb::module_& module) {
  using Type = ColumnCells::Type;
  using Values = std::vector<CellValue>;
  nb::enum_<Type>(module, "ColumnType")
      .value("cells", Type::cells)
      .value("factor", Type::factor)
      .value("asked", Type::asked)
      .value("other", Type::other)
      .value("ordered", Type::ordered);
  nb::class_<ColumnCells>(module, "ColumnCells")
      .def(nb::init<Index, Type, Values, std::vector<Index>, Index>());

  nb::class_<TableSchema>(module, "TableSchema")
      .def(nb::init<>())
      .def(nb::init<const TableSchema&>())
      .def_rw("inputs", &TableSchema::inputs)
      .def_ro("passed", &TableSchema::passed)
      .def_rw("gap_words", &TableSchema::gap_words)
      .def_rw("gap_codes", &TableSchema::gap_codes)
      .def_prop_ro("modelled", &TableSchema::modelled)
      .def_prop_ro("categorical_columns", &TableSchema::categorical_columns)
      .def_prop_ro("ordered_columns", &TableSchema::ordered_columns)
      .def("decide_kinds", &TableSchema::decide_kinds)
      .def("spelling_warnings", &TableSchema::spelling_warnings)
      .def("categories",
           [](const TableSchema& self, const std::string& name) { return self.categories.at(name).values(); })
      .def("learn",
           [](TableSchema& self, const std::string& name, const Values& cells) {
             Categories& known = self.categories.at(name);
             std::vector<double> numbers;
             for (const CellValue& cell : cells) numbers.push_back(known.learn(cell));
             return numbers;
           })
      .def("encode",
           [](const TableSchema& self, const std::string& name, const Values& cells) {
             std::vector<Message> warnings;
             std::vector<double> numbers = self.encode(name, cells, warnings);
             return std::pair(std::move(numbers), std::move(warnings));
           })
      .def("__getstate__", &TableSchema::to_json)
      .def("__setstate__", [](TableSchema* self, std::string_view json) {
        new (self) TableSchema(TableSchema::from_json(json));
      });
}

}  // namespace lingauss
