if(LINGAUSS_GOOGLETEST_SOURCE)
  # The system's build suits only its own processor and C++ library.
  set(BUILD_GMOCK OFF)
  set(INSTALL_GTEST OFF)
  add_subdirectory(${LINGAUSS_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(lingauss_tests ${test_sources})
target_include_directories(lingauss_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lingauss_tests PRIVATE lingauss::lingauss GTest::gtest_main)
target_precompile_headers(lingauss_tests PRIVATE ${precompiled_headers} <gtest/gtest.h>)
batch_by_folder(lingauss_tests ${PROJECT_SOURCE_DIR}/tests)
# The tests' own dense algebra is small, and far quicker to compile than to optimise.
target_compile_options(lingauss_tests PRIVATE -O0)
gtest_discover_tests(lingauss_tests DISCOVERY_MODE PRE_TEST)
