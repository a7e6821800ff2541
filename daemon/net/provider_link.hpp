// One connection to a model provider, plain or over verified TLS, kept open between requests.
#pragma once

#include "net/connection.hpp"
#include "net/dialer.hpp"

namespace boost::urls {
class url_view_base;
}

namespace boost::asio::ssl {
class context;
template <class Stream>
class stream;
}  // namespace boost::asio::ssl

namespace karsa {

using HttpResponse = http::response<http::string_body>;

struct UntrustedCertificate : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The system's certificate authorities and the administrator's own. They take time and memory to load,
// so that waits for the first TLS connection.
class TrustStore {
 public:
  explicit TrustStore(std::string extra_ca_file) : extra_ca_file_(std::move(extra_ca_file)) {}
  asio::ssl::context& context();

 private:
  std::string extra_ca_file_;
  std::shared_ptr<asio::ssl::context> context_;
};

// With the port of its scheme, where it names none.
Destination destination_of(const boost::urls::url_view_base& url);

class ProviderLink {
 public:
  explicit ProviderLink(Socket socket) : socket_(std::move(socket)) {}
  ProviderLink(const ProviderLink&) = delete;

  Task<> start_tls(TrustStore& trust, std::string host);
  // Sends a request and reads the head of the reply.
  Task<> exchange(std::string_view request);
  const HttpResponse& reply() const { return parser_->get(); }
  // The next piece of the body, as soon as there is one; empty at its end.
  Task<std::string> read_piece();
  // Whether `read_piece` has something to go on without waiting for the provider.
  bool has_more_at_hand() const { return is_reply_complete() || buffer_.size() > 0; }
  bool is_reply_complete() const { return parser_->is_done(); }

  // Whether the last reply was read to its end, and the provider has not hung up since.
  bool is_reusable();
  Socket& socket() { return socket_; }

 private:
  Task<> parse_some();

  Socket socket_;
  std::shared_ptr<asio::ssl::stream<Socket&>> tls_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::response_parser<http::string_body>> parser_;
};

}  // namespace karsa
