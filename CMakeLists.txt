cmake_minimum_required(VERSION 3.18)
project(flamefold VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Sampling profiler that writes true flamegraphs")

option(FLAMEFOLD_TESTS "Build the tests" OFF)
option(FLAMEFOLD_WERROR "Treat warnings as errors" OFF)
option(FLAMEFOLD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FLAMEFOLD_FUZZ "Add the coverage that guides libFuzzer; needs clang and FLAMEFOLD_SANITIZE" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  message(FATAL_ERROR "flamefold runs on Linux on x86-64")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
# Assertions guard against wrong profiles, so they stay on.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/components.cmake)

add_subdirectory(core)
add_subdirectory(collector)
add_subdirectory(symbolizer)
add_subdirectory(render)
add_subdirectory(daemon)
add_subdirectory(sdk)
add_subdirectory(demo)
add_subdirectory(packaging)

if(FLAMEFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
