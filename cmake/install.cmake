# What is installed. No file holds the prefix, so an install can be moved.
get_property(libraries GLOBAL PROPERTY OPENATC_LIBRARIES)
get_property(programs GLOBAL PROPERTY OPENATC_PROGRAMS)
install(TARGETS ${libraries} ${programs} LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(DIRECTORY include/ DESTINATION include PATTERN .clang-tidy EXCLUDE)

# These go into the build folder too, which makes it usable as a prefix.
include(CMakePackageConfigHelpers)
configure_file(cmake/package/openatc.pc.in lib/pkgconfig/openatc.pc @ONLY)
configure_file(cmake/package/openatc.specs lib/pkgconfig/openatc.specs COPYONLY)
configure_file(cmake/package/OpenATCConfig.cmake lib/cmake/OpenATC/OpenATCConfig.cmake COPYONLY)
write_basic_package_version_file(lib/cmake/OpenATC/OpenATCConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
configure_file(cmake/package/set_env.sh set_env.sh COPYONLY)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/pkgconfig" "${PROJECT_BINARY_DIR}/lib/cmake"
        DESTINATION lib)

# The bash-completion package loads the file that has a program's name. set_env.sh loads one too.
foreach(program atc omtool opptool)
  configure_file(cmake/package/completion.bash share/bash-completion/completions/${program} COPYONLY)
endforeach()
install(DIRECTORY "${PROJECT_BINARY_DIR}/share/bash-completion" DESTINATION share)

# Other toolchains' names for the library, as in -ldali. A wheel cannot hold a link, and a copy
# would be a second runtime, so each is a linker script.
foreach(name dnn dali)
  file(CONFIGURE OUTPUT lib/lib${name}.so CONTENT "/* GNU ld script */\nINPUT(libopenatc.so)\n")
  install(FILES "${PROJECT_BINARY_DIR}/lib/lib${name}.so" DESTINATION lib)
endforeach()

# CANN's folders are made of links.
if(NOT SKBUILD)
  install(FILES cmake/package/set_env.sh DESTINATION .)
  include(cmake/toolkit.cmake)
endif()
