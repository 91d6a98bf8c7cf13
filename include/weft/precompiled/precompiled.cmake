# weft::precompiled. On x86-64 its units are compiled for several instruction sets, of which
# choice.cpp picks one at start-up; elsewhere they are compiled once, with the project's flags.

# In the order of choice.cpp. Each has its flags, and the set that stands in where it is not built.
set(WEFT_KNOWN_INSTRUCTION_SETS sse2 avx2 avx_vnni avx512 avx512_vnni)
set(weft_flags_sse2 -march=x86-64)
set(weft_flags_avx2 -march=x86-64-v3)
set(weft_flags_avx_vnni -march=x86-64-v3 -mavxvnni)
set(weft_flags_avx512 -march=x86-64-v4)
set(weft_flags_avx512_vnni -march=x86-64-v4 -mavx512vnni)
set(weft_below_avx2 sse2)
set(weft_below_avx_vnni avx2)
set(weft_below_avx512 avx2)
set(weft_below_avx512_vnni avx512)

# Sets weft_sets to those that are to be built, or to nothing if none is to be chosen at start-up.
function(weft_find_instruction_sets)
  set(weft_sets "" PARENT_SCOPE)
  get_directory_property(options COMPILE_OPTIONS)
  set(sets "")
  if(DEFINED WEFT_INSTRUCTION_SETS)
    set(sets ${WEFT_INSTRUCTION_SETS})
  elseif(NOT "${CMAKE_CXX_FLAGS} ${options}" MATCHES "-march=native")
    set(sets ${WEFT_KNOWN_INSTRUCTION_SETS})
  endif()
  foreach(set IN LISTS sets)
    if(NOT set IN_LIST WEFT_KNOWN_INSTRUCTION_SETS)
      list(JOIN WEFT_KNOWN_INSTRUCTION_SETS ", " known)
      message(FATAL_ERROR "WEFT_INSTRUCTION_SETS names ${set}, which is not one of ${known}.")
    endif()
  endforeach()
  if(NOT sets OR NOT CMAKE_OBJDUMP OR NOT CMAKE_OBJCOPY)
    return()
  endif()
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_QUIET TRUE)
  check_cxx_source_compiles([[
    #if !defined(__x86_64__) || !defined(__LP64__) || !defined(__ELF__)
    #error
    #endif
    int main() { return __builtin_cpu_supports("x86-64-v4") && __builtin_cpu_supports("avxvnni"); }
  ]] WEFT_CAN_CHOOSE_AT_START_UP)
  if(WEFT_CAN_CHOOSE_AT_START_UP)
    set(weft_sets sse2 ${sets} PARENT_SCOPE)
  endif()
endfunction()

# Whatever the project's build type, the library is optimised and can go into a shared one.
function(weft_compile_as_unit target)
  target_link_libraries(${target} PUBLIC weft::weft)
  target_compile_definitions(${target} PUBLIC WEFT_PRECOMPILED)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>:-O2>)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE TRUE VISIBILITY_INLINES_HIDDEN TRUE)
  set_property(TARGET weft_precompiled APPEND PROPERTY WEFT_COMPILING_TARGETS ${target})
endfunction()

# weft_add_unit(NAME SET...) adds NAME.cpp, built for sse2 and for those SETs that are wanted.
function(weft_add_unit unit)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  if(NOT weft_sets)
    target_sources(weft_precompiled PRIVATE "${here}/${unit}.cpp")
    return()
  endif()
  # A set that this unit gains nothing from wants the one that stands in for it.
  set(wanted "")
  foreach(set IN LISTS weft_sets)
    while(NOT set STREQUAL "sse2" AND NOT set IN_LIST ARGN)
      set(set ${weft_below_${set}})
    endwhile()
    list(APPEND wanted ${set})
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/weft_units/$<CONFIG>")
  set(outputs "${folder}/${unit}.cpp")
  set(builds "")
  set(inputs "")
  foreach(set IN LISTS WEFT_KNOWN_INSTRUCTION_SETS)
    if(NOT set IN_LIST wanted)
      set(used_${set} ${used_${weft_below_${set}}})
      list(APPEND builds ${used_${set}}=)
      continue()
    endif()
    set(used_${set} ${set})
    set(target weft_${unit}_${set})
    add_library(${target} OBJECT EXCLUDE_FROM_ALL "${here}/${unit}.cpp")
    weft_compile_as_unit(${target})
    target_compile_options(${target} PRIVATE ${weft_flags_${set}} -fno-lto)
    list(APPEND builds ${set}=$<TARGET_OBJECTS:${target}>)
    list(APPEND inputs ${target} $<TARGET_OBJECTS:${target}>)
    list(APPEND outputs "${folder}/${unit}.${set}.o")
  endforeach()
  add_custom_command(OUTPUT ${outputs} DEPENDS "${here}/isolate.sh" ${inputs} VERBATIM
    COMMENT "Isolating the builds of weft's ${unit}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND sh "${here}/isolate.sh" "${CMAKE_OBJDUMP}" "${CMAKE_OBJCOPY}" "${folder}/${unit}" ${builds})
  target_sources(weft_precompiled PRIVATE ${outputs})
endfunction()

weft_find_instruction_sets()
add_library(weft_precompiled STATIC EXCLUDE_FROM_ALL)
add_library(weft::precompiled ALIAS weft_precompiled)
weft_compile_as_unit(weft_precompiled)
if(weft_sets)
  target_sources(weft_precompiled PRIVATE "${CMAKE_CURRENT_LIST_DIR}/choice.cpp")
  # Link-time optimisation cannot see the symbols that assembly defines or uses.
  target_compile_options(weft_precompiled PRIVATE ${weft_flags_sse2} -fno-lto)
endif()

weft_add_unit(kernels avx2 avx512)
weft_add_unit(maps avx2 avx512)
weft_add_unit(products avx2 avx512)
weft_add_unit(driver avx2 avx512)
weft_add_unit(quantized ${WEFT_KNOWN_INSTRUCTION_SETS})
weft_add_unit(planner)
weft_add_unit(instruction_set ${WEFT_KNOWN_INSTRUCTION_SETS})
