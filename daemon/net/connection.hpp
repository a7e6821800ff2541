// The server's side of one HTTP/1.1 connection, with limits on size and on time.
#pragma once

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/allowance.hpp"
#include "base/error.hpp"
#include "net/asio.hpp"

namespace karsa {

namespace http = boost::beast::http;

// A string body that does not set aside what the client says it will send.
struct UnreservedBody : http::string_body {
  struct reader : http::string_body::reader {
    using http::string_body::reader::reader;
    static void init(const boost::optional<uint64_t>& /*length*/, error_code& error) { error = {}; }
  };
};

using HttpRequest = http::request<UnreservedBody>;

// Something wrong below JSON-RPC. It is answered with its status.
struct HttpError : Error {
  HttpError(http::status code, Reason reason, const std::string& message) : Error(reason, message), status(code) {}
  http::status status;
};

class Connection {
 public:
  Connection(AsioLoop& loop, Socket socket);

  // Waits for the next bytes. Returns false if the client has left instead.
  Task<bool> await_request(std::optional<Duration> patience = std::nullopt);
  // These throw HttpError.
  Task<> read_head();
  Task<> read_body(size_t limit, Charge& charge);
  // For a body that is not to be held whole. A piece has about `bytes`, and is empty at the end.
  Task<> begin_body(size_t limit);
  Task<std::string> read_piece(size_t bytes);
  HttpRequest& request() { return parser_->get(); }

  // Gives up on a client that takes nothing for a minute.
  Task<> write(std::string_view bytes);
  // `more_headers` are whole lines.
  Task<> respond(http::status status, std::string body, std::string_view content_type = "application/json",
                 std::string more_headers = "");
  // Answers and lets the client finish sending, since closing on unread data would discard the answer.
  Task<> refuse(HttpError error);

  // For what follows HTTP on the same connection, or stands in its place.
  Task<std::string> read_exactly(size_t bytes);
  std::string_view unread() const { return {static_cast<const char*>(buffer_.data().data()), buffer_.size()}; }
  // Like `unread`, but hands the bytes over.
  std::string take_unread();
  Socket& socket() { return socket_; }
  AsioLoop& loop() { return loop_; }

 private:
  Task<bool> read_more();
  Task<> parse_until(bool (http::basic_parser<true>::*done)() const, size_t enough = SIZE_MAX);

  AsioLoop& loop_;
  Socket socket_;
  boost::beast::flat_buffer buffer_;
  size_t body_limit_ = 0;
  std::optional<http::request_parser<UnreservedBody>> parser_;
};

}  // namespace karsa
