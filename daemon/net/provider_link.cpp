#include "net/provider_link.hpp"

#include <poll.h>
#include <boost/asio/ssl.hpp>
#include <boost/url.hpp>

namespace karsa {

namespace ssl = asio::ssl;

ssl::context& TrustStore::context() {
  if (context_) return *context_;
  auto loaded = std::make_shared<ssl::context>(ssl::context::tls_client);
  ::SSL_CTX_set_min_proto_version(loaded->native_handle(), TLS1_2_VERSION);
  loaded->set_verify_mode(ssl::verify_peer);
  loaded->set_default_verify_paths();
  error_code error;
  if (!extra_ca_file_.empty()) loaded->load_verify_file(extra_ca_file_, error);
  if (error) throw UntrustedCertificate(fmt::format("ca_file {} cannot be read: {}", extra_ca_file_, error.message()));
  return *(context_ = std::move(loaded));
}

Task<> ProviderLink::start_tls(TrustStore& trust, std::string host) {
  tls_ = std::make_shared<ssl::stream<Socket&>>(socket_, trust.context());
  auto* session = tls_->native_handle();
  if (::SSL_set1_host(session, host.c_str()) != 1) throw UntrustedCertificate("the host's name cannot be checked");
  if (classify_address(host) == AddressKind::not_an_address) ::SSL_set_tlsext_host_name(session, host.c_str());
  const auto [error] = co_await tls_->async_handshake(ssl::stream_base::client, kNoThrow);
  if (const auto verdict = ::SSL_get_verify_result(session); verdict != X509_V_OK)
    throw UntrustedCertificate(::X509_verify_cert_error_string(verdict));
  if (error) throw boost::system::system_error(error);
}

Task<> ProviderLink::exchange(std::string_view request) {
  if (tls_) {
    co_await asio::async_write(*tls_, asio::buffer(request), use_awaitable);
  } else {
    co_await asio::async_write(socket_, asio::buffer(request), use_awaitable);
  }
  do {
    parser_.emplace();
    parser_->header_limit(64 * 1024);
    parser_->body_limit(uint64_t{1} << 30U);
    while (!parser_->is_header_done()) co_await parse_some();
  } while (reply().result_int() < 200);
  parser_->eager(true);
}

Task<std::string> ProviderLink::read_piece() {
  auto& body = parser_->get().body();
  while (body.empty() && !parser_->is_done()) co_await parse_some();
  co_return std::exchange(body, {});
}

Task<> ProviderLink::parse_some() {
  error_code error = http::error::need_more;
  const size_t used = buffer_.size() == 0 ? 0 : parser_->put(buffer_.data(), error);
  buffer_.consume(used);
  if (error && error != http::error::need_more) throw boost::system::system_error(error);
  if (used > 0) co_return;
  const auto space = buffer_.prepare(size_t{32} * 1024);
  size_t size = 0;
  if (tls_) {
    std::tie(error, size) = co_await tls_->async_read_some(space, kNoThrow);
  } else {
    std::tie(error, size) = co_await socket_.async_read_some(space, kNoThrow);
  }
  buffer_.commit(size);
  if ((error == asio::error::eof || error == ssl::error::stream_truncated) && parser_->got_some())
    parser_->put_eof(error);
  if (error) throw boost::system::system_error(error);
}

bool ProviderLink::is_reusable() {
  pollfd stirred{socket_.native_handle(), POLLIN | POLLRDHUP, 0};
  return socket_.is_open() && parser_ && parser_->is_done() && parser_->keep_alive() && buffer_.size() == 0 &&
         ::poll(&stirred, 1, 0) == 0;
}

Destination destination_of(const boost::urls::url_view_base& url) {
  auto destination = parse_destination(std::string_view(url.encoded_host_and_port()));
  if (destination.port == 0) destination.port = url.scheme_id() == boost::urls::scheme::https ? 443 : 80;
  return destination;
}

}  // namespace karsa
