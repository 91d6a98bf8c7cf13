if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR WEFT_BUILD_TESTS OR WEFT_BUILD_EXAMPLES
   OR WEFT_BUILD_BENCHMARKS)
  message(FATAL_ERROR "The fuzz targets need Clang and a build of their own: use the preset fuzz.")
endif()
weft_require(ZLIB zlib1g-dev)
weft_require(nlohmann_json nlohmann-json3-dev)
if(NOT TARGET weft::onnx)
  message(FATAL_ERROR "${weft_onnx_problem}")
endif()

add_executable(weft_fuzz targets.cpp)
set_target_properties(weft_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_include_directories(weft_fuzz PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_compile_definitions(weft_fuzz PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(weft_fuzz PRIVATE weft_program weft::onnx "${WEFT_ONNX_LIBRARY}"
  protobuf::libprotobuf nlohmann_json::nlohmann_json ZLIB::ZLIB weft_steering)
target_link_options(weft_fuzz PRIVATE -fsanitize=fuzzer,address,undefined)

foreach(target IN ITEMS weft_fuzz weft_onnx)
  target_compile_options(${target} PRIVATE
    -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow
    -fno-sanitize=vptr,function,null,alignment
    "-fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/unguided.txt")
endforeach()
# The planner and the kernels parse nothing, but they compute with the sizes that were parsed.
target_compile_options(weft_precompiled PRIVATE
  -fsanitize=signed-integer-overflow,integer-divide-by-zero)
target_link_libraries(weft_precompiled PRIVATE weft_steering)
target_compile_options(weft_precompiled PUBLIC -fno-sanitize-recover=all)
target_compile_definitions(weft_precompiled PUBLIC _GLIBCXX_ASSERTIONS)
