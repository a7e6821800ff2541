find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp fuzz/*.cpp)
add_executable(karsa-unit-tests ${sources})
target_link_libraries(karsa-unit-tests PRIVATE karsa_net karsa_cli karsa_connectors GTest::gmock_main)
target_precompile_headers(karsa-unit-tests PRIVATE <precompiled.hpp> <gmock/gmock.h> <api/op.hpp>)
target_compile_definitions(karsa-unit-tests PRIVATE KARSA_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
# Tests are long to optimise and quick to run.
target_compile_options(karsa-unit-tests PRIVATE -O0 -U_FORTIFY_SOURCE)

add_executable(karsa-bench-start bench/start.cpp)
target_link_libraries(karsa-bench-start PRIVATE karsa_runtime)

# bin/ is mounted into every sandbox, so these stay out of it.
set_target_properties(karsa-unit-tests karsa-bench-start PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
