// What the daemon and the helper say to each other: one packet of NUL-terminated fields per message.
//
//   ping                -> done limits|no-limits
//   add-user NAME       -> done
//   remove-user NAME    -> done
//   launch NAME ...     -> started (with descriptors), later exited WAIT_STATUS
//
// Any request may get `refused REASON` instead. A connection carries one request, and a sandbox lives
// only as long as its connection.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/fd.hpp"

namespace karsa::helper {

inline constexpr size_t kMaxMessageBytes = size_t{128} * 1024;
inline constexpr size_t kMaxFolders = 64;
inline constexpr size_t kMaxPorts = 32;
// Where the daemon listens inside every sandbox; above the range of ephemeral ports.
inline constexpr uint16_t kGatewayPort = 61800;
inline constexpr const char* kAgentHome = "/agent/.home";
// Below a person's home. They hold programs and no credentials, so they may be shared read-only.
inline constexpr std::array<std::string_view, 9> kToolchainFolders{".nvm/versions", ".rustup", ".cargo/bin",
                                                                   ".pyenv",        ".rbenv",  ".bun/bin",
                                                                   ".deno/bin",     "go/bin",  ".sdkman/candidates"};

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A person's folder that is `writable` has its .git read-only. Only a job's user can have it `writable_with_git`.
enum class Access : uint8_t { read_only, writable, writable_with_git };
// How a message names each.
inline constexpr std::array<const char*, 3> kAccessKeys{"ro", "rw", "rw-git"};
inline constexpr std::string_view kJobUserPrefix = "_karsa_job_";

struct Folder {
  std::string source;
  std::string target;
  uid_t owner = 0;  // whom the daemon takes the folder to belong to
  Access access = Access::read_only;
};

struct Limits {
  uint32_t memory_mb = 1024;
  uint32_t tasks = 1024;
  uint32_t cpu_percent = 100;  // of one core
  bool operator==(const Limits&) const = default;
};

struct Launch {
  std::string user;
  std::string directory = "/";
  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::vector<Folder> folders;
  std::vector<uint16_t> ports;  // loopback listeners wanted beside the gateway's
  Limits limits;
};

// The descriptors of `started`. One follows for each of Launch::ports, then any cgroup's memory.events and pids.events.
enum StartedFd : uint8_t { kInput, kOutput, kErrors, kGateway, kFirstPort };

struct Message {
  std::vector<std::string> fields;
  std::vector<Fd> fds;
};

void send_message(int socket, const std::vector<std::string>& fields, std::span<const int> fds = {});
// Empty once the peer has closed.
std::optional<Message> receive_message(int socket);

Launch decode_launch(std::span<const std::string> fields);
uint32_t parse_number(std::string_view text);

}  // namespace karsa::helper
