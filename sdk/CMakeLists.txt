# These run inside other people's processes: libc alone, no sanitizers, and nothing that only some
# libc has (as the fortified functions are). They rely on a tail call, so are always optimised.
add_library(sdk_flags INTERFACE)
target_include_directories(sdk_flags INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(sdk_flags INTERFACE _GNU_SOURCE)
target_compile_options(sdk_flags INTERFACE
  -O2 -fvisibility=hidden -fno-sanitize=all -fno-stack-protector -U_FORTIFY_SOURCE
  -fasynchronous-unwind-tables -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
  $<$<BOOL:${FLAMEFOLD_WERROR}>:-Werror>)

set(agent_directory ${CMAKE_INSTALL_LIBDIR}/flamefold)
file(RELATIVE_PATH agents_from_program
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/flamefold)
target_compile_definitions(collector PRIVATE INSTALLED_AGENTS="${agents_from_program}")

function(flamefold_agent name timer)
  add_library(${name} MODULE agent/agent.c agent/sample.c agent/stacks.c agent/${timer}.c)
  target_link_options(${name} PRIVATE -fno-sanitize=all LINKER:-z,now,-z,defs,--as-needed)
  # Both are part of libc itself from glibc 2.34.
  target_link_libraries(${name} PRIVATE sdk_flags Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/flamefold)
  add_dependencies(flamefold ${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${agent_directory})
endfunction()

flamefold_agent(flamefold-timer thread_timers)
flamefold_agent(flamefold-itimer interval_timer)

add_subdirectory(spans)

install(DIRECTORY python/flamefold DESTINATION lib/python3/dist-packages
  PATTERN __pycache__ EXCLUDE)
install(DIRECTORY rust python DESTINATION ${CMAKE_INSTALL_DATADIR}/flamefold
  REGEX "/(__pycache__|target|Cargo\\.lock)$" EXCLUDE)
