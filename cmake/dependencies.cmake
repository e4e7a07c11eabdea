# Eigen and nlohmann-json come from the wheels of the Python named by Python_EXECUTABLE, as under pip, and
# from the system otherwise.
# zlib's wheel only stands in for its development files while the Python module is built. The installed module
# loads the system's libz.so.1, as Python itself does. macOS has those files in its SDK.

function(find_wheel_folder variable folder)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import pathlib, sys; print(*[p for d in sys.path if (p := pathlib.Path(d, '${folder}')).is_dir()][:1])"
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${variable} "${path}" PARENT_SCOPE)
endfunction()

if(Python_EXECUTABLE)
  find_wheel_folder(cmeel_prefix cmeel.prefix)
  find_wheel_folder(json_headers nlohmann_json/include)
endif()

if(SKBUILD AND cmeel_prefix)
  file(GLOB wheel_zlib ${cmeel_prefix}/lib*/libz.so)
  if(wheel_zlib)
    set(ZLIB_LIBRARY ${wheel_zlib})
    set(ZLIB_INCLUDE_DIR ${cmeel_prefix}/include)
  endif()
endif()
find_package(ZLIB 1.2.9 REQUIRED)

list(PREPEND CMAKE_PREFIX_PATH ${cmeel_prefix})
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Threads REQUIRED)
find_path(NLOHMANN_JSON_INCLUDE_DIR nlohmann/json.hpp HINTS ${json_headers} REQUIRED)
