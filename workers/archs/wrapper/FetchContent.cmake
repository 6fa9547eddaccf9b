# Stands in for CMake's module: a dependency gets a folder, and nothing is downloaded.
include_guard(GLOBAL)

function(FetchContent_Declare)
endfunction()

macro(FetchContent_GetProperties)
endmacro()

macro(FetchContent_Populate name)
  string(TOLOWER "${name}" _kernelwatch_name)
  set(${_kernelwatch_name}_SOURCE_DIR "${CMAKE_BINARY_DIR}/external/${_kernelwatch_name}")
  set(${_kernelwatch_name}_POPULATED TRUE)
  # Projects that build on CUTLASS stop unless they find its header.
  set(CUTLASS_INCLUDE_DIR "${CMAKE_BINARY_DIR}/external/cutlass/include")
  _file(WRITE "${CUTLASS_INCLUDE_DIR}/cutlass/cutlass.h" "")
endmacro()

macro(FetchContent_MakeAvailable)
  foreach(_kernelwatch_dependency IN ITEMS ${ARGN})
    FetchContent_Populate(${_kernelwatch_dependency})
  endforeach()
endmacro()
