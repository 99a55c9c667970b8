# The Python package, which pip installs through pyproject.toml. The component "python" is what PyTorch needs, and
# "wheel" adds the rest of an installation.

set(only_for_python COMPONENT python EXCLUDE_FROM_ALL)
set(libraries weft weft_ml)

install(FILES _weft_torch_hook.py DESTINATION . ${only_for_python})
install(DIRECTORY weft DESTINATION . ${only_for_python} FILES_MATCHING PATTERN "*.py" PATTERN __pycache__ EXCLUDE)
install(TARGETS weft weft_ml LIBRARY DESTINATION weft/lib ${only_for_python} NAMELINK_SKIP)
if(TARGET weft_ucx)
  list(APPEND libraries weft_ucx)
  install(TARGETS weft_ucx LIBRARY DESTINATION weft/lib/weft ${only_for_python})
endif()
if(TARGET weft_nccl)
  list(APPEND libraries weft_nccl)
  install(TARGETS weft_nccl LIBRARY DESTINATION weft/lib/weft/nccl ${only_for_python} NAMELINK_SKIP)
endif()
add_custom_target(python_package)
add_dependencies(python_package ${libraries})

# The backend is compiled on the user's machine, from these.
install(DIRECTORY ../torch DESTINATION weft/src/ml ${only_for_python})
foreach(header host/base/status.h host/base/text.h host/reduce/combination.h host/reduce/reduction.h
               ml/group/call.h ml/group/communicator.h ml/group/rendezvous.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${PROJECT_SOURCE_DIR}/${header} DESTINATION weft/src/${folder} ${only_for_python})
endforeach()

install(CODE "set(build_folder \"${PROJECT_BINARY_DIR}\")" COMPONENT wheel EXCLUDE_FROM_ALL)
install(SCRIPT install_into_wheel.cmake COMPONENT wheel EXCLUDE_FROM_ALL)

# For tests and benchmarks: PYTHONPATH=build/python stands for an installed package.
set(tree ${PROJECT_BINARY_DIR}/python)
file(CONFIGURE OUTPUT ${tree}/weft.dist-info/METADATA CONTENT "Name: weft\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${tree}/weft.dist-info/entry_points.txt CONTENT "[torch.backends]\nweft = _weft_torch_hook:register\n")
add_custom_target(python_tree
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${tree}/weft
  COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component python --prefix ${tree}
  VERBATIM)
add_dependencies(python_tree python_package)
