if(NOT TARGET CLI11::CLI11 OR NOT TARGET nlohmann_json::nlohmann_json)
  message(STATUS "The example gpt needs libcli11-dev and nlohmann-json3-dev.")
  return()
endif()

add_executable(gpt main.cpp)
target_link_libraries(gpt PRIVATE
  weft_program weft::precompiled CLI11::CLI11 nlohmann_json::nlohmann_json weft_steering)
if(TARGET MPI::MPI_CXX)
  target_compile_definitions(gpt PRIVATE WEFT_WITH_MPI)
  target_link_libraries(gpt PRIVATE MPI::MPI_CXX)
endif()

add_test(NAME examples/gpt COMMAND sh -c [["${WEFT_TEST_PYTHON:-python3}" "$0" "$@"]]
  "${CMAKE_CURRENT_SOURCE_DIR}/check_runs.py" $<TARGET_FILE:gpt> ${weft_test_mpirun})
set_tests_properties(examples/gpt PROPERTIES TIMEOUT 600 RUN_SERIAL TRUE)
