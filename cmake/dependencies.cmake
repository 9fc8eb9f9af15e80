find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(LIBLZMA REQUIRED IMPORTED_TARGET liblzma)
pkg_check_modules(LIBZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(LIBDEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(LIBYAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind-generic)
pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET libevent_core libevent_extra)
# Only its header: it is loaded when it is needed.
pkg_check_modules(LIBCURL REQUIRED libcurl>=7.66)

find_library(LIBPFM_LIBRARY pfm REQUIRED)

find_library(LIBIBERTY_LIBRARY iberty REQUIRED)
find_path(LIBIBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)
add_library(libiberty INTERFACE IMPORTED)
target_link_libraries(libiberty INTERFACE ${LIBIBERTY_LIBRARY})
target_include_directories(libiberty INTERFACE ${LIBIBERTY_INCLUDE_DIR})

# Zydis, 3.2 or 4, installs no pkg-config file.
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)
add_library(zydis INTERFACE IMPORTED)
target_link_libraries(zydis INTERFACE ${ZYDIS_LIBRARY})
target_include_directories(zydis INTERFACE ${ZYDIS_INCLUDE_DIR})
