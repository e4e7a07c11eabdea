# Configures only where the libraries that the C++ tests need are installed.
cmake_minimum_required(VERSION 3.25)
project(probe LANGUAGES CXX)
find_package(GTest REQUIRED)
find_package(LAPACK REQUIRED)
find_package(ZLIB REQUIRED)
