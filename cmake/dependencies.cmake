# Eigen and nlohmann-json come from the wheels of the Python named by Python_EXECUTABLE, as under pip, and
# from the system otherwise.

function(find_wheel_folder variable folder)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import pathlib, sys; print(*[p for d in sys.path if (p := pathlib.Path(d, '${folder}')).is_dir()][:1])"
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${variable} "${path}" PARENT_SCOPE)
endfunction()

if(Python_EXECUTABLE)
  find_wheel_folder(eigen_prefix cmeel.prefix)
  find_wheel_folder(json_headers nlohmann_json/include)
  list(PREPEND CMAKE_PREFIX_PATH ${eigen_prefix})
endif()

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Threads REQUIRED)
find_path(NLOHMANN_JSON_INCLUDE_DIR nlohmann/json.hpp HINTS ${json_headers} REQUIRED)
