// The CLI's connections to the daemon. They block.
#pragma once

#include <functional>
#include <memory>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/json.hpp"
#include "base/layout.hpp"
#include "base/text.hpp"
#include "cli/tunnel.hpp"

namespace karsa::cli {

// Where the daemon is: a Unix socket or, inside a sandbox, the gateway.
struct Endpoint {
  fs::path socket;
  uint16_t gateway_port = 0;
  std::string gateway_path;

  std::optional<Tunnel> tunnel;  // if the socket is on another machine

  std::string token;  // a guest's

  static Endpoint from_environment(std::string host);
  bool is_sandbox() const { return gateway_port != 0; }
  Fd connect() const;
  // `project` may be empty.
  std::string base(std::string_view project) const;
};

struct ConnectionLost : Error {
  using Error::Error;
};

class HttpClient {
 public:
  explicit HttpClient(const Endpoint& endpoint)
      : tunnel_(endpoint.tunnel), token_(endpoint.token), socket_(endpoint.connect()) {}

  void send(std::string_view method, std::string_view target, std::string_view body,
            std::string_view more_headers = "");
  // For a body of any size. `next_piece` gives nothing at its end.
  void send_in_pieces(std::string_view method, std::string_view target, const std::function<std::string()>& next_piece);
  // These throw the daemon's Error if it refuses.
  std::string receive();
  // For a reply that goes on as a stream. Returns what has arrived of that stream.
  std::string receive_head();
  // Empty at the end.
  std::string read_some();
  int fd() const { return socket_.get(); }

 private:
  enum class Extent : uint8_t { head, whole };
  std::string receive(Extent extent);
  bool send_bytes(std::string_view bytes) const;

  [[noreturn]] void lost() const;

  std::optional<Tunnel> tunnel_;
  std::string token_;
  Fd socket_;
};

// The result in a JSON-RPC reply, or its error, thrown.
json::value result_of(std::string_view reply);
// As a reply has it: `{"error": {…}}`.
json::value to_reply(const Error& error);

// Follows a project's events, and picks up where it was if the daemon restarts.
class EventFeed {
 public:
  // From now on, unless a cursor is given.
  EventFeed(Endpoint endpoint, std::string project, std::string chat = "", std::string cursor = "");

  // Waits for something to arrive, and returns the events in it; perhaps none.
  std::vector<json::value> read();

  struct Readable {
    bool events;
    bool other;
  };
  // Waits for this feed or another descriptor, which may be -1. After a signal or the timeout, neither is readable.
  Readable wait(int other, int timeout_ms = -1) const;

 private:
  bool has_unread() const { return !unread_.empty(); }
  void open();
  void reopen();

  Endpoint endpoint_;
  std::string project_;
  std::string chat_;
  std::string cursor_;
  std::optional<HttpClient> http_;
  std::string unread_;
  std::string frame_id_;
  LineBuffer lines_;
};

}  // namespace karsa::cli
