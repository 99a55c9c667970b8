add_library(weft_ucx_loader STATIC cuda_signs.cpp installation.cpp rdma_signs.cpp ucx_module.cpp)
target_link_libraries(weft_ucx_loader PUBLIC weft_base weft_ucx_interface ${CMAKE_DL_LIBS})
target_compile_definitions(weft_ucx_loader PRIVATE WEFT_HAVE_CUDA=$<BOOL:${WEFT_HAVE_CUDA}>)
if(WEFT_HAVE_CUDA)
  target_sources(weft_ucx_loader PRIVATE ucx_cuda_calls.cpp)
  target_link_libraries(weft_ucx_loader PRIVATE weft_cuda_headers weft_gpu_driver)
endif()
if(WEFT_HAVE_UCX)
  add_dependencies(weft_ucx_loader weft_ucx)
endif()

add_library(weft SHARED
  api/call.cpp
  api/collective.cpp
  api/collective_arguments.cpp
  api/counters.cpp
  api/event.cpp
  api/handler.cpp
  api/image_team.cpp
  api/kernels.cpp
  api/layout.cpp
  api/library.cpp
  api/payload.cpp
  api/runtime.cpp
  api/stream.cpp
  api/stream_collectives.cpp
  api/team.cpp
  api/window.cpp
  api/window_access.cpp
  children.cpp
  gpu_query.cpp
  instance.cpp
  kernels/agreement.cpp
  kernels/endpoint.cpp
  kernels/endpoint_setup.cpp
  kernels/endpoint_windows.cpp
  kernels/kernel_images.cpp
  kernels/support.cpp)
target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(weft PUBLIC cxx_std_20)
target_compile_definitions(weft PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# Whole, since the front doors call into every layer.
target_link_libraries(weft PRIVATE
  -Wl,--whole-archive weft_coll weft_host weft_base -Wl,--no-whole-archive
  weft_gpu_driver weft_ucx_loader)
if(WEFT_HAVE_CUDA)
  add_library(weft_gpu_support OBJECT gpu_support.cpp)
  target_link_libraries(weft_gpu_support PRIVATE weft_coll_gpu weft_device_endpoint weft_device_stream)
else()
  add_library(weft_gpu_support OBJECT gpu_support_off.cpp)
endif()
target_link_libraries(weft PRIVATE weft_gpu_support)
target_link_options(weft PRIVATE LINKER:-Bsymbolic-functions)
weft_limit_exports(weft exports.txt)
set_target_properties(weft PROPERTIES SOVERSION 0)
install(TARGETS weft EXPORT weft LIBRARY DESTINATION lib)
