cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.2.0 DESCRIPTION "A header-only C++20 tensor library" LANGUAGES CXX)

option(WEFT_OPENMP "Run large kernels on several threads, if OpenMP is found" ON)
option(WEFT_MPI "Define weft::mpi, if MPI is found" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_INSTALL "Add weft's install rules" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(WEFT_BUILD_FUZZERS "Build the fuzz targets, with Clang and nothing else of weft" OFF)

include(GNUInstallDirs)

# Defines weft::dependencies, or says in weft_problem what to install. The code runs here and again
# in the installed package config, which therefore holds no path of the machine that installed it.
set(weft_find_dependencies [=[
find_path(WEFT_BOOST_INCLUDE_DIR boost/hana.hpp HINTS ${Boost_INCLUDE_DIR})
find_path(WEFT_XSIMD_INCLUDE_DIR xsimd/xsimd.hpp)
# The OpenMP build comes first: the pthread build's idle threads compete with OpenMP's for cores.
find_path(WEFT_OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-openmp openblas)
find_library(WEFT_OPENBLAS_LIBRARY openblas PATH_SUFFIXES openblas-openmp)

set(weft_problem "")
if(NOT WEFT_BOOST_INCLUDE_DIR)
  string(APPEND weft_problem "weft needs Boost's headers (Debian: libboost-dev).\n")
endif()
if(NOT WEFT_XSIMD_INCLUDE_DIR)
  string(APPEND weft_problem "weft needs xsimd (Debian: libxsimd-dev).\n")
endif()
if(NOT WEFT_OPENBLAS_INCLUDE_DIR OR NOT WEFT_OPENBLAS_LIBRARY)
  string(APPEND weft_problem "weft needs OpenBLAS (Debian: libopenblas-openmp-dev).\n")
endif()

if(NOT weft_problem AND NOT TARGET weft::dependencies)
  add_library(weft::dependencies INTERFACE IMPORTED)
  target_include_directories(weft::dependencies INTERFACE
    "${WEFT_BOOST_INCLUDE_DIR}" "${WEFT_XSIMD_INCLUDE_DIR}" "${WEFT_OPENBLAS_INCLUDE_DIR}")
  if(WEFT_OPENMP)
    find_package(OpenMP COMPONENTS CXX)
    if(OpenMP_CXX_FOUND)
      target_link_libraries(weft::dependencies INTERFACE OpenMP::OpenMP_CXX)
    endif()
  endif()
  target_link_libraries(weft::dependencies INTERFACE "${WEFT_OPENBLAS_LIBRARY}" ${CMAKE_DL_LIBS})
endif()
]=])

cmake_language(EVAL CODE "${weft_find_dependencies}")
if(weft_problem)
  message(FATAL_ERROR "${weft_problem}")
endif()

add_library(weft INTERFACE)
add_library(weft::weft ALIAS weft)
target_compile_features(weft INTERFACE cxx_std_20)
target_include_directories(weft INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(weft INTERFACE weft::dependencies)

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include(include/weft/precompiled/targets.cmake)

if(WEFT_INSTALL)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(weft-config-version.cmake
    COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
  file(CONFIGURE OUTPUT weft-config.cmake @ONLY CONTENT [=[
if(NOT DEFINED WEFT_OPENMP)
  set(WEFT_OPENMP @WEFT_OPENMP@)
endif()
@weft_find_dependencies@
if(NOT weft_problem)
  include("${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake")
  get_target_property(weft_headers weft::weft INTERFACE_INCLUDE_DIRECTORIES)
  include("${weft_headers}/weft/precompiled/targets.cmake")
  foreach(part IN LISTS weft_FIND_COMPONENTS)
    if(TARGET weft::${part})
      set(weft_${part}_FOUND TRUE)
    elseif(weft_FIND_REQUIRED_${part} AND weft_${part}_problem)
      string(APPEND weft_problem "${weft_${part}_problem}\n")
    elseif(weft_FIND_REQUIRED_${part})
      string(APPEND weft_problem "weft has no component ${part}.\n")
    endif()
  endforeach()
endif()
if(weft_problem)
  set(weft_FOUND FALSE)
  set(weft_NOT_FOUND_MESSAGE "${weft_problem}")
endif()
]=])
  set(config_dir "${CMAKE_INSTALL_DATADIR}/cmake/weft")
  install(DIRECTORY include/weft TYPE INCLUDE)
  install(TARGETS weft EXPORT weft-targets)
  install(EXPORT weft-targets NAMESPACE weft:: DESTINATION "${config_dir}")
  install(FILES "${PROJECT_BINARY_DIR}/weft-config.cmake"
                "${PROJECT_BINARY_DIR}/weft-config-version.cmake" DESTINATION "${config_dir}")
  install(FILES LICENSE TYPE DOC)

  file(RELATIVE_PATH up_to_prefix "/prefix/${CMAKE_INSTALL_DATADIR}/pkgconfig" /prefix)
  # For the linker too, which a current openblas.pc forgets when it gives the compiler this flag.
  set(openmp_flag "")
  if(WEFT_OPENMP AND OpenMP_CXX_FOUND)
    set(openmp_flag -fopenmp)
  endif()
  file(CONFIGURE OUTPUT weft.pc @ONLY CONTENT [=[
prefix=${pcfiledir}/@up_to_prefix@

Name: weft
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Requires: openblas
Cflags: -I${prefix}/@CMAKE_INSTALL_INCLUDEDIR@ @openmp_flag@
Libs: @openmp_flag@
]=])
  install(FILES "${PROJECT_BINARY_DIR}/weft.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")

  if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ)
    include(CPack)
  endif()
endif()

if(NOT (WEFT_BUILD_TESTS OR WEFT_BUILD_EXAMPLES OR WEFT_BUILD_BENCHMARKS OR WEFT_BUILD_FUZZERS))
  return()
endif()

# The rest concerns weft's own programs and never reaches a project that links weft::weft.
set(WEFT_MARCH native CACHE STRING "The -march of the tests, examples and benchmarks")
option(WEFT_QUICK_BUILD "Optimise only the kernels, which builds the tests soonest" OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)

find_program(WEFT_CCACHE ccache)
if(WEFT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these, ccache passes over whatever uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    "${WEFT_CCACHE}")
endif()

# find_package, with a failure that says what to install.
macro(weft_require package debian_package)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "This part of weft needs ${package} (Debian: ${debian_package}).")
  endif()
endmacro()

# Without a build type, -O1: unoptimised SIMD code is slow to run, and -O2 or -g slow to compile.
set(weft_options -Wall -Wextra -Wpedantic $<$<CONFIG:>:-O1>
  $<$<BOOL:${WEFT_BUILD_TESTS}>:-Werror>)

# For code that only steers kernels which are compiled elsewhere. It must be linked last.
add_library(weft_steering INTERFACE)
target_compile_options(weft_steering INTERFACE $<$<BOOL:${WEFT_QUICK_BUILD}>:-O0>)

add_library(weft_program INTERFACE)
target_link_libraries(weft_program INTERFACE weft::weft)
target_compile_options(weft_program INTERFACE ${weft_options} -march=${WEFT_MARCH})

# For the libraries, weft-run and weft-sim. They need no -march where kernels are chosen at start-up.
add_library(weft_portable INTERFACE)
target_compile_options(weft_portable INTERFACE ${weft_options}
  $<$<NOT:$<BOOL:${weft_sets}>>:-march=${WEFT_MARCH}>)

get_target_property(units weft_precompiled WEFT_COMPILING_TARGETS)
foreach(part IN LISTS units ITEMS weft_onnx weft_tiled)
  if(TARGET ${part})
    set_target_properties(${part} PROPERTIES
      CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}")
    target_link_libraries(${part} PRIVATE weft_portable)
    if(NOT part IN_LIST units)
      target_link_libraries(${part} PRIVATE weft_steering)
    endif()
  endif()
endforeach()
# The tests spend minutes in these unless they are optimised.
set_property(SOURCE
  include/weft/precompiled/tiled_compiler.cpp include/weft/precompiled/tiled_machine.cpp
  PROPERTY COMPILE_OPTIONS $<$<BOOL:${WEFT_QUICK_BUILD}>:-O1>)

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WEFT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(WEFT_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(WEFT_BUILD_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
