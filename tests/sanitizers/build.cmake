# Every program is built with the sanitizers, and with the options that go with them.
set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -fno-omit-frame-pointer")
add_library(karsa_sanitizer_options OBJECT ${CMAKE_CURRENT_LIST_DIR}/options.cpp)
link_libraries($<TARGET_OBJECTS:karsa_sanitizer_options>)
add_compile_options(-fsanitize=${KARSA_SANITIZE} -fno-sanitize-recover=all -w)
add_link_options(-fsanitize=${KARSA_SANITIZE} -static-libasan -static-libubsan -static-libtsan)

# The helper has one thread, and TSan's own would keep it from entering namespaces.
cmake_language(DEFER CALL target_compile_options karsa_helper_protocol PRIVATE -fno-sanitize=thread)
cmake_language(DEFER CALL target_compile_options karsa-privhelper PRIVATE -fno-sanitize=thread)
cmake_language(DEFER CALL target_link_options karsa-privhelper PRIVATE -fno-sanitize=thread)
