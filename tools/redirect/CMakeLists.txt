# The loader opens this library before a sanitizer's runtime can start, so it is never instrumented.
add_library(weft_redirect MODULE redirect.c static_tls.c)
set_target_properties(weft_redirect PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft INSTALL_RPATH "")
target_compile_definitions(weft_redirect PRIVATE _GNU_SOURCE)
target_compile_options(weft_redirect PRIVATE -fno-sanitize=all)
target_link_options(weft_redirect PRIVATE -fno-sanitize=all LINKER:--no-undefined)
target_link_libraries(weft_redirect PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS weft_redirect DESTINATION lib/weft)
