add_library(karsa_helper_protocol STATIC protocol.cpp)

add_executable(karsa-privhelper
  cgroup.cpp filesystem.cpp folder_policy.cpp main.cpp mounts.cpp sandbox.cpp syscall_filter.cpp users.cpp)
target_link_libraries(karsa-privhelper PRIVATE
  karsa_helper_protocol PkgConfig::seccomp PkgConfig::cap PkgConfig::systemd)
