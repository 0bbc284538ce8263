# The compiler carries the source of its Python worker, which then runs on any Python with NumPy.
# The first file is the program; each of the others imports only those before it.
set(worker_sources "")
foreach(module _operator_worker _operators _free_dim _operator_files _operator_host)
  set(path "${PROJECT_SOURCE_DIR}/python/openatc/${module}.py")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" text)
  string(APPEND worker_sources "\"${module}\", R\"python(${text})python\",\n")
endforeach()
file(CONFIGURE OUTPUT "${OPENATC_GENERATED_DIR}/atc/python_worker_sources.inc"
     CONTENT "@worker_sources@" @ONLY)
