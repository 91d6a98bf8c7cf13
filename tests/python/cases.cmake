# Joins the project of examples/python, so that nanobind is compiled once for both modules.
set(cases_source "${CMAKE_CURRENT_LIST_DIR}/cases.cpp")
function(add_cases)
  nanobind_add_module(weft_cases NOMINSIZE "${cases_source}")
  target_link_libraries(weft_cases PRIVATE weft::weft)
  target_compile_options(weft_cases PRIVATE -Wall -Wextra -Werror)
  install(TARGETS weft_cases LIBRARY DESTINATION .)
endfunction()
cmake_language(DEFER CALL add_cases)
