# Writes OUTPUT, the source that defines kInterfaceId from VERSION and the contents of HEADERS.
set(digests "")
foreach(header IN LISTS HEADERS)
  file(SHA256 ${header} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING ${digest} 0 12 digest)
file(WRITE ${OUTPUT}
  "namespace weft::ucx {\n"
  "extern const char* const kInterfaceId = \"${VERSION} (interface ${digest})\";\n"
  "}\n")
