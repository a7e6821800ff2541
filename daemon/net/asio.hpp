// Asio, for the files of this folder alone.
#pragma once

#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "base/fd.hpp"
#include "base/loop.hpp"

namespace karsa {

namespace asio = boost::asio;
using asio::use_awaitable;
using boost::system::error_code;
template <class T = void>
using Task = asio::awaitable<T>;
// TCP and Unix sockets alike.
using Socket = asio::generic::stream_protocol::socket;
// Gives an operation's error as a value.
inline constexpr auto kNoThrow = asio::as_tuple(use_awaitable);

class AsioLoop : public Loop {
 public:
  void post(Callback callback) override;
  Watch after(Duration delay, Callback callback) override;
  Watch while_readable(int fd, Callback callback) override;
  Watch while_writable(int fd, Callback callback) override;
  Watch while_changed(int fd, Callback callback) override;

  asio::io_context& io() { return io_; }
  // One client's failure stays its own: whatever escapes the task ends only the task.
  void spawn(Task<> task);
  // Calls back with each connection that a listening socket accepts.
  [[nodiscard]] Watch accept_on(Fd listener, std::function<void(Socket)> accepted);

  // Waits for a callback that may come on any thread. `start` gets that callback.
  template <class T, class Start>
  Task<T> wait_for(Start start) {
    const auto initiate = [this](auto handler, Start begin) {
      auto held = std::make_shared<decltype(handler)>(std::move(handler));
      begin([this, held](T value) {
        asio::post(io_, [held, value = std::move(value)]() mutable { (*held)(std::move(value)); });
      });
    };
    return asio::async_initiate<decltype(use_awaitable), void(T)>(initiate, use_awaitable, std::move(start));
  }

 private:
  asio::io_context io_{1};
};

void close_quietly(Socket& socket);

}  // namespace karsa
