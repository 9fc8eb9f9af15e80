# One unit of compilation, so that a span's path is inlined and the archive can hide what is ours.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(span_code OBJECT ${sources})
target_link_libraries(span_code PRIVATE sdk_flags)
target_compile_options(span_code PRIVATE -fno-semantic-interposition -fno-plt -mprfchw)
set_target_properties(span_code PROPERTIES POSITION_INDEPENDENT_CODE ON
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)

function(span_library name kind exported_as)
  add_library(${name} ${kind} $<TARGET_OBJECTS:span_code>)
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sdk/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${name} PRIVATE -pthread)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME flamefold EXPORT_NAME ${exported_as}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  install(TARGETS ${name} EXPORT flamefold)
endfunction()

span_library(spans_shared SHARED flamefold)
set_target_properties(spans_shared PROPERTIES SOVERSION 1 VERSION 1.0.0)
target_link_options(spans_shared PRIVATE -fno-sanitize=all LINKER:-z,now,-z,defs,-z,nodelete
  LINKER:--as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/flamefold.map)

span_library(spans_static STATIC static)
add_custom_command(TARGET spans_static POST_BUILD
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden $<TARGET_FILE:spans_static>)

install(FILES ../include/flamefold.h TYPE INCLUDE)

file(RELATIVE_PATH includes_from_libraries
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(flamefold.pc.in flamefold.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/flamefold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/flamefold)
write_basic_package_version_file(flamefold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT flamefold NAMESPACE flamefold:: FILE flamefold-config.cmake
  DESTINATION ${package_directory})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/flamefold-config-version.cmake
  DESTINATION ${package_directory})
