weft_require(doctest doctest-dev)
weft_require(xtensor libxtensor-dev)

add_library(weft_test INTERFACE)
target_link_libraries(weft_test INTERFACE weft_program doctest::doctest)
target_include_directories(weft_test INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(weft_test SYSTEM INTERFACE ${xtensor_INCLUDE_DIRS})
# Each assertion becomes one call instead of a try block, which compiles much faster.
target_compile_definitions(weft_test INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PRIVATE doctest::doctest)

# What a test program links: main, the helpers and the options that follow `name`. The helpers are
# built once for each set of options, so that no program mixes code with and without NDEBUG.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
function(add_test_base name)
  add_library(${name} INTERFACE)
  target_compile_options(${name} INTERFACE ${ARGN})
  target_link_libraries(${name} INTERFACE weft_test $<TARGET_OBJECTS:test_main>)
  if(support_sources)
    add_library(${name}_support OBJECT ${support_sources})
    target_compile_options(${name}_support PRIVATE ${ARGN})
    target_link_libraries(${name}_support PRIVATE weft_test)
    target_link_libraries(${name} INTERFACE $<TARGET_OBJECTS:${name}_support>)
  endif()
endfunction()
add_test_base(checked_test_base -UNDEBUG)
add_test_base(release_test_base -O2 -DNDEBUG)

# FOLDER/**/*_test.cpp makes the program FOLDER_test, and the files directly here top_test.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
foreach(source IN LISTS sources)
  set(folder top)
  if(source MATCHES "^([^/]+)/")
    set(folder ${CMAKE_MATCH_1})
  endif()
  if(NOT TARGET ${folder}_test)
    add_executable(${folder}_test)
    if(folder STREQUAL "release")
      target_link_libraries(${folder}_test PRIVATE release_test_base)
    else()
      target_link_libraries(${folder}_test PRIVATE checked_test_base)
    endif()
    add_test(NAME ${folder} COMMAND ${folder}_test)
    # Tests that use every core would only spin waiting for each other.
    set_tests_properties(${folder} PROPERTIES RUN_SERIAL TRUE)
  endif()
  target_sources(${folder}_test PRIVATE ${source})
endforeach()

set(xtensor_options "")
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^19"
   AND xtensor_VERSION VERSION_LESS 0.26)
  # Without this, Clang 19 finds the partial specialisations of an old xtensor ambiguous.
  set(xtensor_options -fno-relaxed-template-template-args -Wno-deprecated)
endif()
target_compile_options(interop_test PRIVATE ${xtensor_options})

file(GLOB refused_sources CONFIGURE_DEPENDS must_not_compile/*.cpp)
foreach(source IN LISTS refused_sources)
  cmake_path(GET source STEM name)
  add_test(NAME must_not_compile/${name} COMMAND_EXPAND_LISTS
    COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/expect_error.sh" "${source}" "${CMAKE_CXX_COMPILER}"
            -std=c++20 ${xtensor_options}
            "-I$<JOIN:$<TARGET_PROPERTY:weft_test,INTERFACE_INCLUDE_DIRECTORIES>,;-I>")
endforeach()

# A project of its own that uses weft in each of the two ways.
foreach(way IN ITEMS installed subproject)
  add_test(NAME package/${way}
    COMMAND "${CMAKE_CTEST_COMMAND}"
            --build-and-test "${CMAKE_CURRENT_SOURCE_DIR}/package" "package/${way}"
            --build-generator "${CMAKE_GENERATOR}"
            --build-options --fresh "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DWAY=${way}"
                            "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}"
                            "-DWEFT_BUILD_DIR=${PROJECT_BINARY_DIR}"
            --test-command consumer)
endforeach()
