# An installation finds hwloc and UCX where the build did. A package goes to other machines, so its run paths keep
# only the entries that start at $ORIGIN.

file(GLOB_RECURSE files ${CPACK_TEMPORARY_DIRECTORY}/*)
list(FILTER files INCLUDE REGEX "/bin/[^/]+$|\\.so[.0-9]*$")
foreach(file ${files})
  if(IS_SYMLINK ${file})
    continue()
  endif()
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${CPACK_WEFT_READELF} --dynamic ${file}
    OUTPUT_VARIABLE section COMMAND_ERROR_IS_FATAL ANY)
  if(section MATCHES "Library r(un)?path: \\[([^\n]*)\\]")
    set(old ${CMAKE_MATCH_2})
    string(REPLACE ":" ";" entries ${old})
    list(FILTER entries INCLUDE REGEX "^\\$ORIGIN")
    list(JOIN entries ":" new)
    file(RPATH_CHANGE FILE ${file} OLD_RPATH ${old} NEW_RPATH "${new}")
  endif()
endforeach()
