cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WAY STREQUAL "installed")
  set(weft_ROOT "${PROJECT_BINARY_DIR}/prefix")
  file(REMOVE_RECURSE "${weft_ROOT}")
  execute_process(COMMAND "${CMAKE_COMMAND}" --install "${WEFT_BUILD_DIR}" --prefix "${weft_ROOT}"
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  find_package(weft 0.1 REQUIRED)
else()
  add_subdirectory(../.. weft)
  get_directory_property(targets DIRECTORY ../.. BUILDSYSTEM_TARGETS)
  if(NOT targets STREQUAL "weft")
    message(FATAL_ERROR "As a subproject, weft must add only its own target, not: ${targets}")
  endif()
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE weft::weft)
