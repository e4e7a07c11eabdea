set(LINGAUSS_BATCH_DEPTH 1 CACHE STRING "How many levels of folders are compiled apart. 2 rebuilds less after a change")

# With CMAKE_UNITY_BUILD, compiles each folder under `root` as one file. Most of a file's time goes on Eigen's
# templates, which its neighbours share. Names in unnamed namespaces must therefore differ within a folder.
function(batch_by_folder target root)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  # g++ takes each source of a batch for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${root})
    string(REPLACE "/" ";" levels ${folder})
    list(SUBLIST levels 0 ${LINGAUSS_BATCH_DEPTH} levels)
    list(JOIN levels _ name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()
