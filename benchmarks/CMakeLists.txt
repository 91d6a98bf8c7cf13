option(WEFT_BENCHMARK_PEERS "Also time Eigen, xtensor, OpenBLAS, oneDNN and the Python peers" OFF)

add_executable(accuracy accuracy.cpp)
target_link_libraries(accuracy PRIVATE weft_program)

if(TARGET weft::onnx)
  add_executable(decoding decoding.cpp)
  target_link_libraries(decoding PRIVATE weft_program weft::onnx)
endif()

weft_require(benchmark libbenchmark-dev)

# One program with one set of flags, so that every side meets the same compiler and the same threads.
add_executable(workloads
  main.cpp limits.cpp machine.cpp report.cpp script.cpp weft.cpp weft_graph.cpp workloads.cpp)
target_link_libraries(workloads PRIVATE weft_program weft::precompiled benchmark::benchmark)

find_package(Eigen3 QUIET)
if(Eigen3_FOUND)
  add_executable(sweep sweep/main.cpp sweep/matrices.cpp sweep/vectors.cpp)
  add_executable(lines lines/main.cpp lines/everyday.cpp lines/scientific.cpp lines/small.cpp
    lines/programs.cpp lines/fixed.cpp lines/vocabulary.cpp)
  foreach(program IN ITEMS sweep lines)
    target_link_libraries(${program} PRIVATE weft_program Eigen3::Eigen)
    # GCC 12 takes the deliberately undefined registers in its own AVX-512 header for mistakes.
    target_compile_options(${program} PRIVATE -O2 -Wno-uninitialized
      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  endforeach()
endif()

if(WEFT_BENCHMARK_PEERS)
  find_package(Eigen3 REQUIRED)
  find_package(xtensor 0.27 REQUIRED)
  find_package(dnnl REQUIRED)
  target_sources(workloads PRIVATE
    peers/eigen.cpp peers/onednn.cpp peers/openblas.cpp peers/xtensor.cpp weft_models.cpp)
  set_property(SOURCE weft_models.cpp PROPERTY COMPILE_DEFINITIONS
    "WEFT_MODELS=\"${PROJECT_SOURCE_DIR}/.cache/models\"")
  target_include_directories(workloads SYSTEM PRIVATE ${xtensor_INCLUDE_DIRS})
  target_link_libraries(workloads PRIVATE weft::onnx Eigen3::Eigen DNNL::dnnl)
  # Conda's oneDNN needs the newer libstdc++ that lies beside it.
  target_link_directories(workloads PRIVATE $<TARGET_LINKER_FILE_DIR:DNNL::dnnl>)
  set(WEFT_PEER_PYTHON "${PROJECT_SOURCE_DIR}/.peers/python/bin/python"
    CACHE FILEPATH "A Python that has PyTorch, JAX and ONNX Runtime")
  set_property(SOURCE main.cpp PROPERTY COMPILE_DEFINITIONS WEFT_BENCHMARK_PEERS
    "WEFT_PEER_PYTHON=\"${WEFT_PEER_PYTHON}\""
    "WEFT_PEER_SCRIPTS=\"${CMAKE_CURRENT_SOURCE_DIR}/peers\"")
  # With every workload in one file, GCC can spend its budget for inlining before it reaches a
  # kernel. Eigen's product then keeps its sums in memory, and takes three times as long as alone.
  set_property(SOURCE peers/eigen.cpp peers/xtensor.cpp PROPERTY COMPILE_OPTIONS
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=400>)
endif()
