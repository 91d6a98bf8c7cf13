# What depends on the user's compiler flags, on the OpenBLAS at hand and on OpenMP's settings.

# add_flags_test(NAME SOURCES ... OPTIONS ...) builds from headers alone, without WEFT_MARCH.
function(add_flags_test name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "SOURCES;OPTIONS")
  add_executable(${name}_test ${_SOURCES})
  target_link_libraries(${name}_test PRIVATE weft::weft doctest::doctest test_main)
  target_compile_definitions(${name}_test PRIVATE NDEBUG DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
  target_compile_options(${name}_test PRIVATE ${_OPTIONS} -Wall -Wextra -Wpedantic -Werror)
  add_test(NAME flags/${name} COMMAND ${name}_test)
endfunction()

add_flags_test(no_march SOURCES ../release/rounding_test.cpp products.cpp OPTIONS -O2)

# At -O1 the compiler fuses no multiply-add, and on this processor neither do some releases of xsimd.
file(STRINGS /proc/cpuinfo has_avx2 REGEX "^flags.* avx2 " LIMIT_COUNT 1)
if(has_avx2)
  add_flags_test(avx_vnni SOURCES ../release/rounding_test.cpp OPTIONS -O1 -march=haswell -mavxvnni)
endif()

# Tuned for Intel's AVX-512, the compiler's own loops fill half a register at a time.
file(STRINGS /proc/cpuinfo has_avx512 REGEX "^flags.* avx512vl " LIMIT_COUNT 1)
if(has_avx512)
  add_flags_test(half_registers SOURCES mixed_widths.cpp
    OPTIONS -O2 -march=x86-64-v4 -mtune=icelake-server)
endif()

# add_products_test(NAME KERNEL SETTING...) runs the products with these environment variables.
function(add_products_test name kernel)
  add_test(NAME flags/${name} COMMAND no_march_test --source-file=*products.cpp)
  set_tests_properties(flags/${name} PROPERTIES
    ENVIRONMENT "OMP_NUM_THREADS=2;WEFT_EXPECTED_KERNEL=${kernel};${ARGN}"
    TIMEOUT 120 RUN_SERIAL TRUE)
endfunction()

add_products_test(thread_limit micro-kernel OMP_THREAD_LIMIT=1)
add_products_test(no_active_levels micro-kernel OMP_MAX_ACTIVE_LEVELS=0)
# A dynamic team has no more threads than there are cores.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR too_many "${cores} + 1")
add_products_test(dynamic_teams micro-kernel OMP_DYNAMIC=true OMP_NUM_THREADS=${too_many})

# Debian's other builds of OpenBLAS, which ./run test installs.
find_file(WEFT_SERIAL_OPENBLAS libopenblas.so.0
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-serial NO_DEFAULT_PATH)
find_file(WEFT_WIDE_OPENBLAS libopenblas64.so.0
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas64-serial NO_DEFAULT_PATH)
set(preloading ASAN_OPTIONS=verify_asan_link_order=0)
if(WEFT_SERIAL_OPENBLAS AND has_avx2)
  add_products_test(serial_openblas OpenBLAS
    ${preloading} LD_PRELOAD=${WEFT_SERIAL_OPENBLAS} OPENBLAS_CORETYPE=Haswell)
endif()
if(WEFT_WIDE_OPENBLAS)
  add_products_test(wide_openblas micro-kernel ${preloading} LD_PRELOAD=${WEFT_WIDE_OPENBLAS})
endif()

# OpenBLAS chooses its kernels as it loads, and those for Prescott on a processor it does not know.
add_flags_test(fenced_lapack SOURCES fenced_lapack.cpp)
if(has_avx2)
  foreach(core IN ITEMS Haswell Prescott)
    add_test(NAME flags/fenced_lapack_${core} COMMAND fenced_lapack_test)
    set_tests_properties(flags/fenced_lapack_${core} PROPERTIES ENVIRONMENT OPENBLAS_CORETYPE=${core})
  endforeach()
endif()

add_test(NAME flags/complex_first COMMAND_EXPAND_LISTS
  COMMAND "${CMAKE_CXX_COMPILER}" -std=gnu++20 -fsyntax-only -DWEFT_PRECOMPILED -DOMPI_SKIP_MPICXX
          "-I$<JOIN:$<TARGET_PROPERTY:weft_manual,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
          "${CMAKE_CURRENT_SOURCE_DIR}/complex_first.cpp")

foreach(flag IN ITEMS -ffast-math -Ofast -ffinite-math-only -funsafe-math-optimizations)
  add_test(NAME flags/${flag} COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 ${flag} -fsyntax-only
    "-I${PROJECT_SOURCE_DIR}/include" -include weft/core/tensor.hpp -x c++ /dev/null)
  set_tests_properties(flags/${flag} PROPERTIES PASS_REGULAR_EXPRESSION "error.*add -fno-fast-math")
endforeach()
