# Each NAME_fuzzer.c is a libFuzzer program. Without FLAMEFOLD_FUZZ it has no coverage to guide it,
# but it can replay seeds, and any compiler's libraries serve.
if(FLAMEFOLD_FUZZ)
  set(libfuzzer -fsanitize=fuzzer)
else()
  execute_process(COMMAND clang --print-runtime-dir ERROR_QUIET
                  OUTPUT_VARIABLE clang_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_library(LIBFUZZER_LIBRARY NAMES clang_rt.fuzzer-x86_64 clang_rt.fuzzer
               HINTS ${clang_runtime} ${clang_runtime}/../linux)
  if(NOT LIBFUZZER_LIBRARY)
    return()
  endif()
  set(libfuzzer ${LIBFUZZER_LIBRARY} stdc++)
endif()

file(GLOB support_files CONFIGURE_DEPENDS support/*.c)
add_library(fuzz_support STATIC ${support_files})
target_link_libraries(fuzz_support PUBLIC collector symbolizer render PkgConfig::JANSSON)
target_compile_definitions(fuzz_support PRIVATE $<$<BOOL:${FLAMEFOLD_FUZZ}>:GUIDED_BY_COVERAGE>)

add_custom_target(fuzzers)
file(GLOB fuzzer_files CONFIGURE_DEPENDS *_fuzzer.c)
foreach(file ${fuzzer_files})
  get_filename_component(program ${file} NAME_WE)
  add_executable(${program} ${file})
  target_link_libraries(${program} PRIVATE fuzz_support ${libfuzzer})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_dependencies(fuzzers ${program})
endforeach()
add_dependencies(agent_memory_fuzzer flamefold-timer)
