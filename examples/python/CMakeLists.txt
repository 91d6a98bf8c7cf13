# A project of its own, which `pip install .` builds.
cmake_minimum_required(VERSION 3.25)
project(weft_example LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
add_subdirectory(../.. weft)  # Or find_package(weft REQUIRED).

# Without NOMINSIZE, nanobind would have the loops optimised for size.
nanobind_add_module(weft_example NOMINSIZE weft_example.cpp)
target_link_libraries(weft_example PRIVATE weft::weft)
install(TARGETS weft_example LIBRARY DESTINATION .)
