# A project of its own, which uses an installed lingauss:
#   cmake -S examples/cpp -B build/example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/example
cmake_minimum_required(VERSION 3.25)
project(lingauss_example LANGUAGES CXX)

find_package(lingauss REQUIRED)
add_executable(verify verify.cpp)
target_link_libraries(verify PRIVATE lingauss::lingauss)
