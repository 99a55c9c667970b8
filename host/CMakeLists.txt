add_subdirectory(topology)

add_library(weft_base STATIC
  base/descriptor.cpp
  base/status.cpp
  base/text.cpp
  bootstrap/pmi_message.cpp)
