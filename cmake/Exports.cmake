# Limits what a C++ library exports to the names in a list, such as runtime/exports.txt.
#
# A line "[VERSION]" starts a symbol version. The words after it are namespaces, classes, functions or variables
# of the namespace weft, or C names that start with weft_. Each stands for all its members and overloads.

# The patterns are mangled. A demangled "weft::Team*" would also match weft::TeamState, and each template of the
# standard library that returns a Team.
function(weft_export_patterns output name)
  if(name MATCHES "^weft_")
    set(${output} "${name};" PARENT_SCOPE)
    return()
  endif()
  set(mangled 4weft)
  string(REPLACE "::" ";" parts ${name})
  foreach(part ${parts})
    string(LENGTH ${part} length)
    string(APPEND mangled ${length}${part})
  endforeach()
  # Plain members; const, & and && ones; initialisers of thread-locals, type information and virtual tables.
  set(${output} "_ZN${mangled}*; _ZN[KRO]${mangled}*; _ZNK[RO]${mangled}*; _ZT[HISV]N${mangled}*;" PARENT_SCOPE)
endfunction()

function(weft_limit_exports target list)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
  file(STRINGS ${list} lines REGEX "^[^#]")
  string(REGEX MATCHALL "[^ ;]+" words "${lines}")
  set(script "")
  foreach(word ${words})
    if(word MATCHES "^\\[(.+)\\]$")
      if(script)
        string(APPEND script "};\n")
      endif()
      string(APPEND script "${CMAKE_MATCH_1} {\nglobal:\n")
    else()
      weft_export_patterns(patterns ${word})
      string(APPEND script "  ${patterns}\n")
    endif()
  endforeach()
  set(map ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${map} CONTENT "${script}local: *;\n};\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${map})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${map})
endfunction()
