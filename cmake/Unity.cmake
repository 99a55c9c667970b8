# A sanitizer spends most of a file's time on the templates that all files share, so its builds compile several
# files as one. If two of them clash on a name that scripts/lib/clashes.py does not see, rename one.
if(NOT WEFT_SANITIZE)
  return()
endif()

function(weft_unite target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[a-z].*\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "^kernels/")  # the CPU's have flags of their own
  execute_process(COMMAND ${Python3_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/scripts/lib/clashes.py 12 ${sources}
    WORKING_DIRECTORY ${folder} OUTPUT_VARIABLE lines OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" lines "${lines}")
  set(group 0)
  foreach(line ${lines})
    string(REPLACE "," ";" files "${line}")
    list(TRANSFORM files PREPEND ${folder}/)
    set_source_files_properties(${files} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP group_${group})
    math(EXPR group "${group} + 1")
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # These two would judge one file by another's names.
  target_compile_options(${target} PRIVATE -Wno-shadow $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

foreach(target weft_host weft_mpi weft_coll weft_coll_gpu weft_coll_nccl weft_device weft_device_stream
               weft_device_endpoint weft_launcher weft weft_ml weft_nccl)
  if(TARGET ${target})
    weft_unite(${target})
  endif()
endforeach()
