# Configures the commit in KERNELWATCH_TREE with no compiler or network, and prints what it would build.
# Only commands that reach outside CMake are replaced: every decision about archs is the commit's own.
cmake_minimum_required(VERSION 3.26)
project(kernelwatch NONE)

# Takes its fields joined by tabs: a loop over arguments would add a third to the commands that CMake runs.
function(kernelwatch_print fields)
  message(STATUS "kernelwatch\t${fields}")
endfunction()

include(outside.cmake)
include(choices.cmake)

# What vLLM's `setup.py` and Python's package would have set.
set(CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
set(CMAKE_SYSTEM_PROCESSOR "${KERNELWATCH_PROCESSOR}")
set(VLLM_PYTHON_EXECUTABLE "${KERNELWATCH_PYTHON}")
set(Python_FOUND TRUE)
set(Python_VERSION 3.12.0)
set(Python_VERSION_MAJOR 3)
set(Python_VERSION_MINOR 12)
set(FETCHCONTENT_BASE_DIR "${CMAKE_BINARY_DIR}/deps")
set(ENV{PYTORCH_ROCM_ARCH} "${KERNELWATCH_GFX}")
set(kernelwatch_language CUDA)
if(KERNELWATCH_GFX)
  set(kernelwatch_language HIP)
  set(VLLM_TARGET_DEVICE rocm CACHE STRING "")
endif()

function(kernelwatch_print_file variable access value file)
  if(access STREQUAL "MODIFIED_ACCESS")
    kernelwatch_print("file\t${file}")
  endif()
endfunction()
variable_watch(CMAKE_CURRENT_LIST_DIR kernelwatch_print_file)  # it is set whenever a file starts to run

add_subdirectory("${KERNELWATCH_TREE}" tree)

get_directory_property(GPU_flags DIRECTORY "${KERNELWATCH_TREE}" DEFINITION CMAKE_${kernelwatch_language}_FLAGS)
get_directory_property(CXX_flags DIRECTORY "${KERNELWATCH_TREE}" DEFINITION CMAKE_CXX_FLAGS)
get_directory_property(common_definitions DIRECTORY "${KERNELWATCH_TREE}" COMPILE_DEFINITIONS)
get_property(targets DIRECTORY "${KERNELWATCH_TREE}" PROPERTY BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets)
  foreach(property SOURCES COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES CXX_STANDARD HIP_ARCHITECTURES)
    get_property(${property} TARGET ${target} PROPERTY ${property})
  endforeach()
  kernelwatch_print("target\t${target}\t${COMPILE_OPTIONS}\t${common_definitions};${COMPILE_DEFINITIONS}\t\
${INCLUDE_DIRECTORIES}\t${CXX_STANDARD}\t${HIP_ARCHITECTURES}\t${GPU_flags}\t${CXX_flags}")
  foreach(property ${kernelwatch_language}_STANDARD POSITION_INDEPENDENT_CODE OUTPUT_NAME)
    get_property(value TARGET ${target} PROPERTY ${property})
    if(value)
      kernelwatch_print("step\t${target}\t${property} ${value}")
    endif()
  endforeach()
  list(FILTER SOURCES INCLUDE REGEX "\\.(cu|hip|cpp|cc)$")
  foreach(source IN LISTS SOURCES)
    get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${KERNELWATCH_TREE}")
    foreach(property COMPILE_OPTIONS COMPILE_FLAGS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES KERNELWATCH_CHOICES)
      get_property(own_${property} SOURCE "${source}" DIRECTORY "${KERNELWATCH_TREE}" PROPERTY ${property})
    endforeach()
    kernelwatch_print("source\t${target}\t${source}\t${own_COMPILE_OPTIONS}\t${own_COMPILE_FLAGS}\t\
${own_COMPILE_DEFINITIONS}\t${own_INCLUDE_DIRECTORIES}\t${own_KERNELWATCH_CHOICES}")
    if(NOT EXISTS "${source}")
      kernelwatch_print("absent\t${source}")
    endif()
  endforeach()
endforeach()
kernelwatch_print("done")
message(FATAL_ERROR "Stopping before generation, which needs a compiler.")
