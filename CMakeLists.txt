cmake_minimum_required(VERSION 4.4)
project(karsa VERSION 0.1.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Karsa needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}; name another in CXX.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong")

option(BUILD_TESTING "Build the unit tests and the benchmarks" ON)
option(KARSA_WERROR "Treat compiler warnings as errors" OFF)
set(KARSA_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")
set(KARSA_UNIT_DIR /usr/lib/systemd/system CACHE PATH "Where systemd units are installed")

find_program(CCACHE ccache)
if(CCACHE)
  # Unless ccache knows that `c++` is GCC, it reuses no precompiled header in another folder, nor anything built on one.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_COMPILERTYPE=gcc
    CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow=local -Wno-missing-field-initializers $<$<BOOL:${KARSA_WERROR}>:-Werror>)
add_compile_options(-ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--as-needed LINKER:--gc-sections LINKER:-z,relro,-z,now LINKER:-z,pack-relative-relocs)
# The compiler's runtime may be newer than the system's, which is all that a sandbox or a package can count on. Its
# symbols are kept from the system's libraries, so that those stay with their own. A sanitizer's must reach them.
set(hidden_libraries ALL)
if(KARSA_SANITIZE)
  set(hidden_libraries libstdc++.a)
endif()
add_link_options(-static-libstdc++ -static-libgcc LINKER:--exclude-libs,${hidden_libraries})
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/daemon)

find_package(PkgConfig REQUIRED)
pkg_check_modules(cap REQUIRED IMPORTED_TARGET libcap)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

if(KARSA_SANITIZE)
  include(tests/sanitizers/build.cmake)
endif()

add_subdirectory(privhelper)
add_subdirectory(daemon)
add_subdirectory(units)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()

# The programs stay together, beside a link to their assets, because a sandbox gets that one folder.
install(TARGETS karsa karsad karsa-privhelper karsa-worker karsa-connector DESTINATION lib/karsa/bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION share/karsa
  PATTERN "*.sh" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(CODE [[
  set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
  file(MAKE_DIRECTORY ${prefix}/bin)
  file(CREATE_LINK ../lib/karsa/bin/karsa ${prefix}/bin/karsa SYMBOLIC)
  file(CREATE_LINK ../../share/karsa ${prefix}/lib/karsa/share SYMBOLIC)
]])
