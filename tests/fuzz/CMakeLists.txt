# A project of its own, built by clang with libFuzzer. It compiles only what the targets reach.
cmake_minimum_required(VERSION 4.4)
project(karsa-fuzz LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(root ${PROJECT_SOURCE_DIR}/../..)

find_package(Boost 1.81 REQUIRED COMPONENTS json url)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET fmt libcrypto libsecret-1 libsystemd sqlite3)

file(GLOB targets *.cpp)
file(GLOB whole_folders ${root}/daemon/base/*.cpp ${root}/daemon/runtime/drivers/*.cpp)
set(others api/rpc connectors/mail/charsets connectors/mail/imap_syntax connectors/mcp/event_stream
  features/apps/model_names features/apps/opencode_config features/automation/fns net/asio net/connection net/dialer
  net/egress net/model_rules net/usage_meter net/visit runtime/launcher store/filter)
list(TRANSFORM others REPLACE ".+" "${root}/daemon/\\0.cpp")

add_executable(karsa-fuzz ${targets} ${whole_folders} ${others} ${root}/privhelper/protocol.cpp)
target_include_directories(karsa-fuzz PRIVATE ${root} ${root}/daemon)
target_compile_definitions(karsa-fuzz PRIVATE KARSA_VERSION="0" _GLIBCXX_ASSERTIONS)
target_precompile_headers(karsa-fuzz PRIVATE <algorithm> <filesystem> <functional> <map> <boost/json.hpp> <fmt/format.h>)
target_compile_options(karsa-fuzz PRIVATE -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined
  -fno-sanitize-recover=all -ffunction-sections -fdata-sections -fsanitize-address-globals-dead-stripping)
target_link_options(karsa-fuzz PRIVATE -fsanitize=fuzzer,address,undefined -fuse-ld=lld LINKER:--gc-sections)
target_link_libraries(karsa-fuzz PRIVATE Boost::json Boost::url PkgConfig::libraries)
