# What the PyTorch backend and the NCCL-compatible library share. It is no public interface.
add_library(weft_ml SHARED
  agreement.cpp
  communicator.cpp
  engine.cpp
  gathered_bootstrap.cpp
  helpers.cpp
  host_collectives.cpp
  host_scaling.cpp
  host_transfers.cpp
  lowering.cpp
  python_entry.cpp
  rank_names.cpp
  rendezvous.cpp
  roll_call.cpp
  roster.cpp
  stream_calls.cpp
  transfer_order.cpp
  watchdog.cpp)
target_link_libraries(weft_ml PUBLIC weft)
# Its threads and its exit handler outlive a dlclose.
target_link_options(weft_ml PRIVATE LINKER:--no-undefined LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
weft_limit_exports(weft_ml exports.txt)
if(WEFT_HAVE_CUDA)
  add_library(weft_ml_gpu OBJECT gpu_aid.cpp)
  target_link_libraries(weft_ml_gpu PRIVATE weft_cuda_headers)
  weft_embed_kernels(weft_ml_gpu weft_scale_kernel_image scale_kernel.cu)
  target_link_libraries(weft_ml PRIVATE weft_ml_gpu)
else()
  target_sources(weft_ml PRIVATE gpu_aid_off.cpp)
endif()
install(TARGETS weft_ml LIBRARY DESTINATION lib)
