// What the daemon and the helper say to each other: one packet of NUL-terminated fields per message.
//
//   ping                -> done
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

enum class Access : uint8_t { read_only, writable };

struct Folder {
  std::string source;
  std::string target;
  uid_t owner = 0;  // whom the daemon takes the folder to belong to
  Access access = Access::read_only;
  bool operator==(const Folder&) const = default;
};

struct Launch {
  std::string user;
  std::string directory = "/";
  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::vector<Folder> folders;
  std::vector<uint16_t> ports;  // loopback listeners wanted beside the gateway's
  bool operator==(const Launch&) const = default;
};

// The descriptors of `started`; one more follows for each of Launch::ports.
enum StartedFd : uint8_t { kInput, kOutput, kErrors, kGateway, kFirstPort };

struct Message {
  std::vector<std::string> fields;
  std::vector<Fd> fds;
};

void send_message(int socket, const std::vector<std::string>& fields, std::span<const int> fds = {});
// Empty once the peer has closed.
std::optional<Message> receive_message(int socket);

std::vector<std::string> encode(const Launch& launch);
Launch decode_launch(std::span<const std::string> fields);
uint32_t parse_number(std::string_view text);

}  // namespace karsa::helper
