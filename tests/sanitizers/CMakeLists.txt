# A twin of the virtual environment, in venv/, whose Python can load the sanitized libraries.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Embed)
set(twin "${PROJECT_BINARY_DIR}/venv")
add_executable(sanitized_python python.cc)
target_link_libraries(sanitized_python PRIVATE Python::Python)
target_link_options(sanitized_python PRIVATE LINKER:--export-dynamic)
set_target_properties(sanitized_python PROPERTIES
  OUTPUT_NAME python3 RUNTIME_OUTPUT_DIRECTORY "${twin}/bin")

cmake_path(GET Python_EXECUTABLE PARENT_PATH programs)
file(MAKE_DIRECTORY "${twin}/bin")
file(CREATE_LINK python3 "${twin}/bin/python" SYMBOLIC)
foreach(name lib pyvenv.cfg)
  file(CREATE_LINK "${programs}/../${name}" "${twin}/${name}" SYMBOLIC)
endforeach()
