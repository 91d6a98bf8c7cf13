set(WEFT_TEST_FOLDERS "" CACHE STRING
  "Build only these of core, expr, graph, host, kernels, ops, release and rules")
set(WEFT_TEST_BATCH 10 CACHE STRING "The most test files that are compiled together")

weft_require(doctest doctest-dev)
if(NOT WEFT_TEST_FOLDERS)
  weft_require(xtensor libxtensor-dev)
  weft_require(ZLIB zlib1g-dev)
  weft_require(CLI11 libcli11-dev)
  foreach(part IN ITEMS onnx tiled mpi)
    if(NOT TARGET weft::${part})
      message(FATAL_ERROR "${weft_${part}_problem} Or set WEFT_BUILD_TESTS=OFF.")
    endif()
  endforeach()
endif()

add_library(weft_test INTERFACE)
target_link_libraries(weft_test INTERFACE weft_program doctest::doctest)
target_include_directories(weft_test INTERFACE
  "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/examples")
target_include_directories(weft_test SYSTEM INTERFACE ${xtensor_INCLUDE_DIRS})
# Each assertion becomes one call instead of a try block, which compiles much faster.
target_compile_definitions(weft_test INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PRIVATE doctest::doctest)

# add_test_base(NAME [HEADER h] [OPTIONS ...] [LIBRARIES ...]) is what a test program links: main,
# the helpers, and a precompiled header. The helpers are built once for each set of options, so that
# no program mixes code with and without NDEBUG.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
function(add_test_base name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" HEADER "OPTIONS;LIBRARIES")
  add_library(${name}_support STATIC EXCLUDE_FROM_ALL ${support_sources})
  target_link_libraries(${name}_support PUBLIC weft_test ${_LIBRARIES})
  add_library(${name}_options INTERFACE)
  target_compile_options(${name}_options INTERFACE ${_OPTIONS})
  target_link_libraries(${name}_support PUBLIC ${name}_options)
  if(_HEADER)
    target_precompile_headers(${name}_support PRIVATE ${_HEADER} <doctest/doctest.h>)
    # GCC's precompiled headers forget the pragmas of kernels/simd.hpp.
    target_compile_options(${name}_options INTERFACE
      "$<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess;-Wno-uninitialized;-Wno-maybe-uninitialized>")
  endif()
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE ${name}_support $<TARGET_OBJECTS:test_main>)
endfunction()
add_test_base(kernel_base OPTIONS -UNDEBUG LIBRARIES weft::precompiled)
add_test_base(typed_base HEADER <weft/weft.hpp> OPTIONS -UNDEBUG
  LIBRARIES weft::precompiled weft_steering)
add_test_base(graph_base HEADER <weft/graph.hpp> OPTIONS -UNDEBUG
  LIBRARIES weft::precompiled weft_steering)
add_test_base(release_base OPTIONS -O2 -DNDEBUG)

# add_in_batches(TARGET SOURCE...) compiles the sources several at a time; batch.py says why.
function(add_in_batches target)
  list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  list(LENGTH ARGN count)
  math(EXPR last "(${count} - 1) / ${WEFT_TEST_BATCH}")
  math(EXPR size "(${count} + ${last}) / (${last} + 1)")
  foreach(first RANGE 1 ${count} ${size})
    math(EXPR first "${first} - 1")
    list(SUBLIST ARGN ${first} ${size} files)
    add_custom_command(OUTPUT ${target}_${first}.cpp DEPENDS batch.py ${files} VERBATIM
      COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/batch.py" ${target}_${first}.cpp ${files})
    target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${target}_${first}.cpp")
  endforeach()
endfunction()

# FOLDER/**/*_test.cpp makes the program FOLDER_test, and the files directly here top_test.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  # ThreadSanitizer needs its own operator new, and the lock in ours would hide races.
  list(REMOVE_ITEM sources host/allocation_failure_test.cpp)
  target_compile_definitions(weft_test INTERFACE WEFT_THREAD_SANITIZER)
endif()
set(folders "")
foreach(source IN LISTS sources)
  set(folder top)
  if(source MATCHES "^([^/]+)/")
    set(folder ${CMAKE_MATCH_1})
  endif()
  if(NOT WEFT_TEST_FOLDERS OR folder IN_LIST WEFT_TEST_FOLDERS)
    list(APPEND folders ${folder})
    list(APPEND ${folder}_sources ${source})
  endif()
endforeach()
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  set(base typed_base)
  if(folder MATCHES "^(graph|host|interop|io|nn|numpy|onnx|tiled)$")
    set(base graph_base)
  elseif(folder STREQUAL "kernels")
    set(base kernel_base)
  elseif(folder STREQUAL "release")
    set(base release_base)
  endif()
  add_executable(${folder}_test)
  add_in_batches(${folder}_test ${${folder}_sources})
  target_link_libraries(${folder}_test PRIVATE ${base})
  if(base MATCHES "typed|graph")
    target_precompile_headers(${folder}_test REUSE_FROM ${base}_support)
  endif()
  add_test(NAME ${folder} COMMAND ${folder}_test)
  # Tests that use every core would only spin waiting for each other.
  set_tests_properties(${folder} PROPERTIES RUN_SERIAL TRUE)
endforeach()

if(TARGET host_test)
  target_sources(host_test PRIVATE host/workloads.cpp)
endif()
if(WEFT_TEST_FOLDERS)
  return()
endif()

target_link_libraries(io_test PRIVATE ZLIB::ZLIB)
target_sources(numpy_test PRIVATE numpy/compare.cpp)
target_link_libraries(numpy_test PRIVATE ZLIB::ZLIB)

# The same rows with each on Tensors too, which only ./run long builds.
add_executable(numpy_long_test EXCLUDE_FROM_ALL ${numpy_sources} numpy/compare.cpp)
target_compile_definitions(numpy_long_test PRIVATE WEFT_LONG_TESTS)
target_link_libraries(numpy_long_test PRIVATE graph_base ZLIB::ZLIB)

target_link_libraries(onnx_test PRIVATE weft::onnx "${WEFT_ONNX_LIBRARY}" protobuf::libprotobuf)
target_compile_definitions(onnx_test PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(tiled_test PRIVATE weft::tiled)

# Open MPI on this machine alone, however few its cores and whoever the user. It leaks from plugins
# that it has unloaded by the end, so that no suppression could name them.
set(mpirun "${MPIEXEC_EXECUTABLE}" --allow-run-as-root --oversubscribe --bind-to none
  --mca plm isolated --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo
  --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 -x OMP_NUM_THREADS=1
  -x LSAN_OPTIONS=detect_leaks=0)
set(weft_test_mpirun ${mpirun} PARENT_SCOPE)
list(JOIN mpirun " " mpirun_line)
set_tests_properties(onnx tiled PROPERTIES ENVIRONMENT
  "WEFT_RUN=$<TARGET_FILE:weft-run>;WEFT_SIM=$<TARGET_FILE:weft-sim>;WEFT_MPIRUN=${mpirun_line}")

add_executable(ranks_test ranks/main.cpp ${support_sources})
target_link_libraries(ranks_test PRIVATE weft_test weft::mpi weft_steering)
foreach(ranks IN ITEMS 1 2 3)
  add_test(NAME ranks/${ranks} COMMAND ${mpirun} -n ${ranks} $<TARGET_FILE:ranks_test>)
endforeach()
foreach(fault IN ITEMS throw die)
  add_test(NAME ranks/${fault} COMMAND ${mpirun} -n 3 $<TARGET_FILE:ranks_test> ${fault})
endforeach()
set_tests_properties(ranks/throw PROPERTIES PASS_REGULAR_EXPRESSION "a fault in a vertex")
set_tests_properties(ranks/die PROPERTIES PASS_REGULAR_EXPRESSION "signal 9")
set_tests_properties(ranks/1 ranks/2 ranks/3 ranks/throw ranks/die PROPERTIES
  TIMEOUT 120 RUN_SERIAL TRUE)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_library(baseline_layers OBJECT mixed_march/layers.cpp)
  target_link_libraries(baseline_layers PRIVATE weft::weft)
  target_include_directories(baseline_layers PRIVATE .)
  target_compile_options(baseline_layers PRIVATE -march=x86-64 -O0 -DBASELINE)
  add_executable(mixed_march_test mixed_march/main.cpp mixed_march/layers.cpp)
  target_link_libraries(mixed_march_test PRIVATE weft_test test_main baseline_layers weft_steering)
  add_test(NAME mixed_march COMMAND mixed_march_test)
endif()

set(xtensor_options "")
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^19"
   AND xtensor_VERSION VERSION_LESS 0.26)
  # Without this, Clang 19 finds the partial specialisations of an old xtensor ambiguous.
  set(xtensor_options -fno-relaxed-template-template-args -Wno-deprecated)
  set_target_properties(interop_test PROPERTIES DISABLE_PRECOMPILE_HEADERS TRUE)
endif()
target_compile_options(interop_test PRIVATE ${xtensor_options})

file(GLOB refused_sources CONFIGURE_DEPENDS must_not_compile/*.cpp)
foreach(source IN LISTS refused_sources)
  cmake_path(GET source STEM name)
  add_test(NAME must_not_compile/${name} COMMAND_EXPAND_LISTS
    COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/expect_error.sh" "${source}" "${CMAKE_CXX_COMPILER}"
            -std=c++20 -DWEFT_PRECOMPILED ${xtensor_options}
            "-I$<JOIN:$<TARGET_PROPERTY:weft_test,INTERFACE_INCLUDE_DIRECTORIES>,;-I>")
endforeach()

# A project of its own that uses weft in each of the ways.
foreach(way IN ITEMS installed archive fetched pkg-config bare)
  add_test(NAME package/${way}
    COMMAND "${CMAKE_CTEST_COMMAND}"
            --build-and-test "${CMAKE_CURRENT_SOURCE_DIR}/package" "package/${way}"
            --build-generator "${CMAKE_GENERATOR}"
            --build-options --fresh "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DWAY=${way}"
                            "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}"
                            "-DWEFT_BUILD_DIR=${PROJECT_BINARY_DIR}"
            --test-command consumer)
endforeach()
set_tests_properties(package/installed package/archive package/pkg-config PROPERTIES
  RESOURCE_LOCK install_manifest)

set(python sh -c [[exec "${WEFT_TEST_PYTHON:-python3}" -B "$@"]] python)
add_test(NAME python COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/python/check_extension.py"
  "${CMAKE_CURRENT_BINARY_DIR}/python" "${CMAKE_CXX_COMPILER}" "${WEFT_CCACHE}")

add_executable(gdb_subject gdb/subject.cpp)
target_link_libraries(gdb_subject PRIVATE weft_program weft::precompiled)
# On the source, so that they come last.
set_source_files_properties(gdb/subject.cpp PROPERTIES
  COMPILE_OPTIONS "-g;-O0;$<$<CXX_COMPILER_ID:Clang>:-fstandalone-debug>")
add_test(NAME gdb
  COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/gdb/check_printers.py" $<TARGET_FILE:gdb_subject>)

add_test(NAME apt_lock COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/apt_lock.sh")

# The links and the snippets of the manual.
add_library(weft_manual INTERFACE)
target_link_libraries(weft_manual INTERFACE
  weft_test ZLIB::ZLIB nlohmann_json::nlohmann_json MPI::MPI_CXX)
add_test(NAME docs COMMAND_EXPAND_LISTS
  COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/docs/check_manual.py" "${PROJECT_SOURCE_DIR}"
          manual.cpp "${CMAKE_CXX_COMPILER}" -std=c++20 -DWEFT_PRECOMPILED -DOMPI_SKIP_MPICXX
          ${xtensor_options}
          "-I$<JOIN:$<TARGET_PROPERTY:weft_manual,INTERFACE_INCLUDE_DIRECTORIES>,;-I>")

add_subdirectory(flags)
if(weft_sets)
  add_subdirectory(portable)
endif()
