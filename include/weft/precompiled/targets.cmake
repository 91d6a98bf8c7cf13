# The optional parts of weft, as static libraries that are built only for a project that links them.
# They are built there from the sources beside this file, even when weft is installed, so that they
# share the project's compiler. For a part whose dependencies are missing, weft_PART_problem says
# what to install.

function(weft_add_part name)
  list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(weft_${name} STATIC EXCLUDE_FROM_ALL ${sources})
  add_library(weft::${name} ALIAS weft_${name})
  set_target_properties(weft_${name} PROPERTIES POSITION_INDEPENDENT_CODE TRUE)
  target_link_libraries(weft_${name} PUBLIC weft::precompiled)
endfunction()

if(NOT TARGET weft::precompiled)
  include("${CMAKE_CURRENT_LIST_DIR}/precompiled.cmake")
endif()

# Only protobuf's own package knows that its newer releases need Abseil.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE QUIET)
endif()
find_path(WEFT_ONNX_INCLUDE_DIR onnx/onnx_pb.h)
find_library(WEFT_ONNX_LIBRARY onnx_proto)
if(NOT Protobuf_FOUND OR NOT WEFT_ONNX_INCLUDE_DIR OR NOT WEFT_ONNX_LIBRARY)
  set(weft_onnx_problem "weft::onnx needs ONNX and protobuf (Debian: libonnx-dev libprotobuf-dev).")
elseif(NOT TARGET weft::onnx)
  weft_add_part(onnx onnx_*.cpp)
  target_include_directories(weft_onnx SYSTEM PRIVATE "${WEFT_ONNX_INCLUDE_DIR}")
  target_compile_definitions(weft_onnx PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
  target_link_libraries(weft_onnx PRIVATE "${WEFT_ONNX_LIBRARY}" protobuf::libprotobuf)
endif()

find_package(nlohmann_json QUIET)
if(NOT nlohmann_json_FOUND)
  set(weft_tiled_problem "weft::tiled needs nlohmann-json (Debian: nlohmann-json3-dev).")
elseif(NOT TARGET weft::tiled)
  weft_add_part(tiled tiled_*.cpp)
  target_link_libraries(weft_tiled PRIVATE nlohmann_json::nlohmann_json)
endif()

# Looking for MPI takes seconds, so it happens only on request.
if(WEFT_MPI OR "mpi" IN_LIST weft_FIND_COMPONENTS)
  set(MPI_CXX_SKIP_MPICXX TRUE)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(NOT MPI_CXX_FOUND OR NOT TARGET weft::tiled)
  set(weft_mpi_problem "weft::mpi needs weft::tiled and MPI (Debian: libopenmpi-dev).")
elseif(NOT TARGET weft::mpi)
  add_library(weft::mpi INTERFACE IMPORTED GLOBAL)
  target_link_libraries(weft::mpi INTERFACE weft::tiled MPI::MPI_CXX)
endif()
