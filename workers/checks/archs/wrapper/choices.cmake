# Watches the commit's own helpers choose archs, and which sources each choice goes to. It changes no choice.

function(kernelwatch_watch_choices)
  if(COMMAND cuda_archs_loose_intersection AND NOT COMMAND _cuda_archs_loose_intersection)
    function(cuda_archs_loose_intersection out kernelwatch_listed kernelwatch_targeted)
      _cuda_archs_loose_intersection(${out} "${kernelwatch_listed}" "${kernelwatch_targeted}")
      set(${out} "${${out}}" PARENT_SCOPE)
      set_property(GLOBAL APPEND PROPERTY kernelwatch_choices "#")
      get_property(choices GLOBAL PROPERTY kernelwatch_choices)
      list(LENGTH choices number)
      set_property(GLOBAL PROPERTY "kernelwatch_choice_of_${${out}}" ${number})
      kernelwatch_print("choice\t${number}\t${kernelwatch_listed}\t${kernelwatch_targeted}\t${${out}}")
      message(WARNING "kernelwatch choice ${number}")  # only a warning's call stack tells the caller's line
    endfunction()
  endif()

  if(COMMAND set_gencode_flags_for_srcs AND NOT COMMAND _set_gencode_flags_for_srcs)
    function(set_gencode_flags_for_srcs)
      _set_gencode_flags_for_srcs(${ARGV})
      cmake_parse_arguments(given "" "BUILD_PTX_FOR_ARCH" "SRCS;CUDA_ARCHS" ${ARGV})
      get_property(number GLOBAL PROPERTY "kernelwatch_choice_of_${given_CUDA_ARCHS}")
      set_property(SOURCE ${given_SRCS} APPEND PROPERTY KERNELWATCH_CHOICES ${number})
    endfunction()
  endif()

  # Sources keep their own names, which hipify would change.
  function(hipify_sources_target out name sources)
    set(${out} "${sources}" PARENT_SCOPE)
  endfunction()
endfunction()
