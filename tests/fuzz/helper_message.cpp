#include <sys/socket.h>

#include <algorithm>

#include "privhelper/protocol.hpp"
#include "tests/fuzz/targets.hpp"

namespace karsa::fuzz {
namespace {

std::optional<helper::Message> as_received(std::string_view packet) {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), "make a socket pair");
  const Fd daemon(ends[0]);
  const Fd root(ends[1]);
  check(::send(daemon.get(), packet.data(), packet.size(), MSG_DONTWAIT), "send the packet");
  return helper::receive_message(root.get());
}

}  // namespace

void helper_message(std::string_view bytes) try {
  const auto message = as_received(bytes);
  if (!message) return;
  std::string joined;
  for (const auto& field : message->fields) joined += field + '\0';
  require(joined == bytes, "the fields are the packet");
  const auto launch = helper::decode_launch(message->fields);
  require(!launch.command.empty(), "a launch has a command");
  require(launch.folders.size() <= helper::kMaxFolders && launch.ports.size() <= helper::kMaxPorts, "limits hold");
  require(!std::ranges::contains(launch.ports, 0), "no port is 0");
  require(launch.user.starts_with(helper::kJobUserPrefix) ||
              !std::ranges::contains(launch.folders, helper::Access::writable_with_git, &helper::Folder::access),
          "only a job writes .git");
  for (size_t at = 1; at < launch.folders.size(); ++at)
    require(launch.folders[at - 1].target.size() <= launch.folders[at].target.size(), "parents come first");
} catch (const helper::Refusal&) {
  return;
}

}  // namespace karsa::fuzz
