include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lingauss)
install(TARGETS lingauss EXPORT lingauss-targets)
install(DIRECTORY include/lingauss TYPE INCLUDE)
install(EXPORT lingauss-targets NAMESPACE lingauss:: DESTINATION ${package_folder})

configure_package_config_file(cmake/lingauss-config.cmake.in lingauss-config.cmake
  INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(lingauss-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/lingauss-config.cmake ${PROJECT_BINARY_DIR}/lingauss-config-version.cmake
  DESTINATION ${package_folder})
