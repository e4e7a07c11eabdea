cmake_minimum_required(VERSION 3.25)
project(lingauss VERSION 0.2.0 LANGUAGES CXX)

option(LINGAUSS_TESTS "Build the C++ tests and the latency benchmark" OFF)
option(LINGAUSS_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(GNUInstallDirs)
include(cmake/batches.cmake)
include(cmake/dependencies.cmake)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=fast -fno-math-errno)
set(precompiled_headers <Eigen/Core> <functional> <memory> <optional> <random> <span> <sstream> <vector>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "blas_system")
add_library(lingauss ${sources})
add_library(lingauss::lingauss ALIAS lingauss)
target_compile_features(lingauss PUBLIC cxx_std_20)
# Eigen would otherwise align by the instruction set, and a consumer built with -march=native would crash.
target_compile_definitions(lingauss PUBLIC EIGEN_MAX_ALIGN_BYTES=64)
target_include_directories(lingauss
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_include_directories(lingauss SYSTEM PRIVATE ${NLOHMANN_JSON_INCLUDE_DIR})
target_link_libraries(lingauss PUBLIC Eigen3::Eigen PRIVATE Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_precompile_headers(lingauss PRIVATE ${precompiled_headers})
batch_by_folder(lingauss ${PROJECT_SOURCE_DIR}/src)

if(SKBUILD)
  # The Python module supplies SciPy's BLAS, so it needs none from the system.
  add_subdirectory(python/bindings)
  return()
endif()

find_package(LAPACK REQUIRED)
target_sources(lingauss PRIVATE src/linalg/blas_system.cpp)
target_link_libraries(lingauss PRIVATE LAPACK::LAPACK)
include(cmake/install.cmake)

if(LINGAUSS_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_executable(latency benchmarks/latency.cpp)
  target_link_libraries(latency PRIVATE lingauss::lingauss)
endif()
if(LINGAUSS_FUZZERS)
  target_compile_options(lingauss PRIVATE -fsanitize=fuzzer-no-link)
  add_subdirectory(tests/fuzz)
endif()
