# What all our code is compiled with.
add_library(flamefold_flags INTERFACE)
target_include_directories(flamefold_flags INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(flamefold_flags INTERFACE
  _GNU_SOURCE FLAMEFOLD_VERSION="${PROJECT_VERSION}")
target_compile_options(flamefold_flags INTERFACE
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
  $<$<BOOL:${FLAMEFOLD_WERROR}>:-Werror>)
if(FLAMEFOLD_SANITIZE)
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(flamefold_flags INTERFACE ${sanitize} -O1 -g1)
  target_link_options(flamefold_flags INTERFACE ${sanitize})
endif()
if(FLAMEFOLD_FUZZ)
  target_compile_options(flamefold_flags INTERFACE -fsanitize=fuzzer-no-link -gline-tables-only)
endif()

# flamefold_component(NAME LIBRARY...): one static library of every C file in this folder and below.
function(flamefold_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(${name} PUBLIC flamefold_flags ${ARGN})
endfunction()
