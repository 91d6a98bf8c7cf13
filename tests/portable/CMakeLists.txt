# One program, built without -march, on each instruction set that weft::precompiled can choose.

add_library(portable_layer SHARED layer.cpp)
add_executable(portable_test main.cpp)
foreach(target IN ITEMS portable_layer portable_test)
  target_include_directories(${target} PRIVATE ..)
  target_link_libraries(${target} PRIVATE weft::precompiled weft_portable weft_steering)
endforeach()
target_link_libraries(portable_test PRIVATE portable_layer doctest::doctest test_main)

# add_portable_test(NAME CAP EXPECTED [LAUNCHER...])
function(add_portable_test name cap expected)
  add_test(NAME portable/${name} COMMAND ${ARGN} $<TARGET_FILE:portable_test>)
  # A forced OpenBLAS kernel might not run on an emulated processor.
  set_tests_properties(portable/${name} PROPERTIES
    ENVIRONMENT "WEFT_MAX_ISA=${cap};WEFT_EXPECTED_ISA=${expected}"
    ENVIRONMENT_MODIFICATION OPENBLAS_CORETYPE=unset:)
endfunction()

# What Linux calls the feature that tells each set from the one below.
set(features sse2 avx2 avx_vnni avx512vl avx512_vnni)
file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
foreach(set feature IN ZIP_LISTS WEFT_KNOWN_INSTRUCTION_SETS features)
  if(set IN_LIST weft_sets AND "${cpu_flags} " MATCHES " ${feature} ")
    add_portable_test(${set} ${set} ${set})
  endif()
endforeach()

add_portable_test(unknown_cap avx3 none)
set_tests_properties(portable/unknown_cap PROPERTIES
  PASS_REGULAR_EXPRESSION "WEFT_MAX_ISA is 'avx3', but must be one of sse2, avx2")

# QEMU cannot map a sanitizer's shadow memory.
find_program(WEFT_QEMU qemu-x86_64)
if(WEFT_QEMU AND NOT CMAKE_CXX_FLAGS MATCHES "sanitize")
  add_portable_test(first_x86_64 "" sse2 "${WEFT_QEMU}" -cpu qemu64)
  if("avx2" IN_LIST weft_sets)
    add_portable_test(haswell "" avx2 "${WEFT_QEMU}" -cpu Haswell)
  endif()
endif()
