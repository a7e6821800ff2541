set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED COMPONENTS json url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(mime REQUIRED IMPORTED_TARGET gmime-3.0 libxml-2.0)
pkg_check_modules(ical REQUIRED IMPORTED_TARGET libical)
pkg_check_modules(secret REQUIRED IMPORTED_TARGET libsecret-1)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
find_library(CCTZ cctz REQUIRED)

add_compile_definitions(KARSA_VERSION="${PROJECT_VERSION}")

# fmt, compiled once. Its shared library would load a second C++ runtime into every program.
add_library(karsa_fmt STATIC fmt.cpp)
target_link_libraries(karsa_fmt PRIVATE fmt::fmt-header-only)
target_compile_options(karsa_fmt PRIVATE -fkeep-inline-functions)

# One static library per layer, from the sources in its folder. A program takes only the objects that it uses,
# and --as-needed drops the shared libraries of the rest.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(karsa_${name} STATIC ${sources})
  target_link_libraries(karsa_${name} PUBLIC ${ARGN})
  # GMime's flags do not fit the header that the others share.
  if(name MATCHES "^(base|connectors)$")
    target_precompile_headers(karsa_${name} PRIVATE
      <algorithm> <filesystem> <functional> <map> <thread> <variant> <boost/describe.hpp> <boost/json.hpp> <fmt/format.h>)
  else()
    target_precompile_headers(karsa_${name} REUSE_FROM karsa_base)
  endif()
endfunction()

add_layer(base Boost::json Boost::url karsa_fmt OpenSSL::SSL PkgConfig::secret PkgConfig::systemd Threads::Threads)
add_layer(store karsa_base SQLite3::SQLite3)
add_layer(api karsa_store)
add_layer(features karsa_api PkgConfig::ical PkgConfig::yaml ${CCTZ})
add_layer(runtime karsa_features karsa_helper_protocol)
add_layer(net karsa_runtime)
# g++ raises this on Asio's coroutine frames, wrongly.
target_compile_options(karsa_net PRIVATE -Wno-mismatched-new-delete)
add_layer(worker karsa_base SQLite3::SQLite3)
add_layer(connectors karsa_worker PkgConfig::curl PkgConfig::mime)
add_layer(cli karsa_base)

function(add_program name main)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

add_program(karsad main.cpp karsa_net)
add_program(karsa-worker worker/main.cpp karsa_worker)
add_program(karsa-connector connectors/main.cpp karsa_connectors)
add_program(karsa cli/main.cpp karsa_cli)

# The programs find these at ../share, in the build as well as installed.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/assets assets/*)
foreach(asset IN LISTS assets)
  configure_file(assets/${asset} ${PROJECT_BINARY_DIR}/share/${asset} COPYONLY NO_SOURCE_PERMISSIONS)
endforeach()
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  configure_file(${PROJECT_SOURCE_DIR}/docs/${page} ${PROJECT_BINARY_DIR}/share/manual/${page} COPYONLY NO_SOURCE_PERMISSIONS)
endforeach()

# The man page and the completions come from the program's own command definitions.
function(install_reference format name folder)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${format}/${name})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${format})
  add_custom_command(OUTPUT ${file} COMMAND karsa reference --format ${format} > ${file} DEPENDS karsa)
  add_custom_target(karsa-${format} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

set(KARSA_ZSH_DIR share/zsh/site-functions CACHE STRING "Where zsh completions are installed")
install_reference(man karsa.1 share/man/man1)
install_reference(bash karsa share/bash-completion/completions)
install_reference(zsh _karsa ${KARSA_ZSH_DIR})
install_reference(fish karsa.fish share/fish/vendor_completions.d)
