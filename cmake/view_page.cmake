# omtool carries the page of `omtool view`, with its style and its script inside.
foreach(part css js html)
  set(path "${PROJECT_SOURCE_DIR}/tools/omtool/view/page.${part}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" page_${part})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT "${OPENATC_GENERATED_DIR}/tools/omtool/page.inc"
     CONTENT "R\"page(@page@)page\"\n" @ONLY)
