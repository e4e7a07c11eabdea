find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
block()
  # nanobind's own library is not written to compile as one file.
  set(CMAKE_UNITY_BUILD OFF)
  # STABLE_ABI has its effect from Python 3.12 on.
  nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS ${binding_sources})
endblock()
set_target_properties(_core PROPERTIES UNITY_BUILD "${CMAKE_UNITY_BUILD}")
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE lingauss::lingauss)
# Under the stable ABI, Python.h leaves out <cstdio>, on which nanobind relies.
target_precompile_headers(_core PRIVATE ${precompiled_headers} <cstdio> <nanobind/nanobind.h> <nanobind/eigen/dense.h>)
batch_by_folder(_core ${PROJECT_SOURCE_DIR}/python)
set_target_properties(lingauss PROPERTIES CXX_VISIBILITY_PRESET hidden)
install(TARGETS _core LIBRARY DESTINATION lingauss COMPONENT python)
