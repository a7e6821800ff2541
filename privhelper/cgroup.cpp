#include "privhelper/cgroup.hpp"

#include <fcntl.h>

#include <fstream>

namespace karsa::helper {
namespace {

namespace fs = std::filesystem;

Fd open_file(const fs::path& file, int flags) {
  return Fd(check(::open(file.c_str(), flags | O_CLOEXEC), file.native()));
}
void put(const fs::path& file, const std::string& text) {
  write_all(open_file(file, O_WRONLY).get(), text, file.native());
}

// A cgroup with children can hold no process, so the helper steps into a child first.
fs::path take_over_own_cgroup() {
  std::string own;
  std::string controllers;
  if (!std::getline(std::ifstream("/proc/self/cgroup"), own) || !own.starts_with("0::") ||
      !own.ends_with("/karsa-privhelper.service"))
    return {};
  fs::path root = "/sys/fs/cgroup" + own.substr(3);
  std::getline(std::ifstream(root / "cgroup.controllers"), controllers);
  if (!controllers.contains("memory") || !controllers.contains("pids")) return {};
  fs::create_directory(root / "helper");
  put(root / "helper/cgroup.procs", "0");
  put(root / "cgroup.subtree_control", controllers.contains("cpu ") ? "+memory +pids +cpu" : "+memory +pids");
  return root;
}

}  // namespace

Cgroup make_cgroup() {
  static const auto root = take_over_own_cgroup();
  static uint64_t made = 0;
  if (root.empty()) return nullptr;
  const auto path = root / ("sandbox-" + std::to_string(++made));
  fs::create_directory(path);
  return {new fs::path(path),
          [](const fs::path* dropped) { ::rmdir(std::unique_ptr<const fs::path>(dropped)->c_str()); }};
}

void set_limits(const Cgroup& cgroup, const Limits& limits) {
  if (!cgroup) return;
  put(*cgroup / "memory.max", std::to_string(limits.memory_mb) + "M");
  put(*cgroup / "pids.max", std::to_string(limits.tasks));
  if (fs::exists(*cgroup / "memory.swap.max")) put(*cgroup / "memory.swap.max", "0");
  if (fs::exists(*cgroup / "cpu.max")) put(*cgroup / "cpu.max", std::to_string(limits.cpu_percent) + "000 100000");
}

std::vector<Fd> join(const Cgroup& cgroup) {
  std::vector<Fd> counters;
  if (!cgroup) return counters;
  put(*cgroup / "cgroup.procs", "0");
  for (const auto* name : {"memory.events", "pids.events"}) counters.push_back(open_file(*cgroup / name, O_RDONLY));
  return counters;
}

}  // namespace karsa::helper
