#include "privhelper/protocol.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <memory>

namespace karsa::helper {
namespace {

constexpr size_t kMaxFds = kMaxFolders + kMaxPorts + kFirstPort;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> bytes{};
};

std::vector<Fd> take_fds(msghdr& header) {
  std::vector<Fd> fds;
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; at < part->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      fds.emplace_back(fd);
    }
  }
  return fds;
}

}  // namespace

void send_message(int socket, const std::vector<std::string>& fields, std::span<const int> fds) {
  std::string packet;
  for (const auto& field : fields) {
    if (field.contains('\0')) throw Refusal("a command or path holds a NUL byte");
    packet.append(field).push_back('\0');
  }
  if (packet.size() > kMaxMessageBytes || fds.size() > kMaxFds)
    throw Refusal("the command and its settings exceed 128 KiB; pass long text on standard input");
  iovec data{packet.data(), packet.size()};
  ControlBuffer control;
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  if (!fds.empty()) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(fds.size_bytes());
    cmsghdr* part = CMSG_FIRSTHDR(&header);
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    part->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(part), fds.data(), fds.size_bytes());
  }
  check(::sendmsg(socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT), "send a message");
}

std::optional<Message> receive_message(int socket) {
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kMaxMessageBytes>>();
  iovec data{buffer->data(), buffer->size()};
  ControlBuffer control;
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const auto size =
      check(retry_interrupted([&] { return ::recvmsg(socket, &header, MSG_CMSG_CLOEXEC); }), "await a message");
  Message message{{}, take_fds(header)};
  if (size == 0) return std::nullopt;
  std::string_view packet(buffer->data(), static_cast<size_t>(size));
  if ((header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0 || packet.back() != '\0')
    throw Refusal("malformed message: too long or not terminated");
  for (; !packet.empty(); packet.remove_prefix(message.fields.back().size() + 1)) {
    message.fields.emplace_back(packet.substr(0, packet.find('\0')));
  }
  return message;
}

uint32_t parse_number(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) throw Refusal("malformed message: expected a number");
  return number;
}

Launch decode_launch(std::span<const std::string> fields) {
  size_t taken = 1;
  const auto next = [&]() -> const std::string& {
    if (taken >= fields.size()) throw Refusal("malformed message: a field is missing");
    return fields[taken++];
  };
  Launch launch{.user = next(), .directory = next()};
  while (taken < fields.size()) {
    const auto& key = next();
    if (key == "arg") {
      launch.command.push_back(next());
    } else if (key == "env") {
      launch.environment.push_back(next());
    } else if (key == "limits") {
      launch.limits = {parse_number(next()), parse_number(next()), parse_number(next())};
    } else if (key == "port") {
      const auto port = parse_number(next());
      if (port == 0 || port > UINT16_MAX) throw Refusal("malformed message: no such port");
      launch.ports.push_back(static_cast<uint16_t>(port));
    } else if (const auto* named = std::ranges::find(kAccessKeys, key); named != kAccessKeys.end()) {
      const auto access = static_cast<Access>(named - kAccessKeys.begin());
      if (access == Access::writable_with_git && !launch.user.starts_with(kJobUserPrefix))
        throw Refusal("only a job may write a repository's .git");
      launch.folders.push_back({next(), next(), parse_number(next()), access});
    } else {
      throw Refusal("malformed message: unknown field");
    }
  }
  if (launch.command.empty()) throw Refusal("malformed message: no command");
  if (launch.folders.size() > kMaxFolders || launch.ports.size() > kMaxPorts)
    throw Refusal("a sandbox takes at most 64 folders and 32 ports");
  // Parents first, so that sharing a parent never covers what protects its child.
  std::ranges::stable_sort(launch.folders, {}, [](const Folder& folder) { return folder.target.size(); });
  return launch;
}

}  // namespace karsa::helper
