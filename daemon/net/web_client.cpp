#include "net/web_client.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_future.hpp>

#include "base/base64.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxReplyBytes = size_t{4} << 20U;
constexpr auto kPatience = std::chrono::seconds(60);

std::string text_of(const WebRequest& request, const boost::urls::url& url) {
  auto headers = request.headers;
  if (url.has_userinfo())
    headers.emplace_back("Authorization", "Basic " + to_base64(fmt::format("{}:{}", url.user(), url.password())));
  if (!request.body.empty() || !is_one_of(request.method, {"GET", "HEAD"}))
    headers.emplace_back("Content-Length", std::to_string(request.body.size()));
  const std::string_view target = url.encoded_target();
  auto text = fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: karsa/" KARSA_VERSION
                          "\r\nAccept-Encoding: identity\r\nConnection: close\r\n",
                          request.method, target.starts_with('/') ? "" : "/", target,
                          std::string_view(url.encoded_host_and_port()));
  for (const auto& [name, value] : headers) {
    if (std::ranges::any_of(value, [](unsigned char letter) { return letter < ' '; }))
      fail(Reason::invalid, "the value for the header {} has a line break or a control character", name);
    text += fmt::format("{}: {}\r\n", name, value);
  }
  return text + "\r\n" + request.body;
}

}  // namespace

WebReply WebClient::fetch(const WebRequest& request) {
  const auto parsed = boost::urls::parse_absolute_uri(request.url);
  if (!parsed) fail(Reason::invalid, "the URL is not well-formed");
  const boost::urls::url url(*parsed);
  return asio::co_spawn(loop_.io(), exchange(url, text_of(request, url), request.method != "HEAD"), asio::use_future)
      .get();
}

Task<WebReply> WebClient::exchange(boost::urls::url url, std::string text, bool wants_body) {
  const auto destination = destination_of(url);
  bool has_sent = false;
  try {
    // A person chose this address, so no agent's network policy has a say.
    auto dialling = dialer_.dial(destination, destination.host, [](AddressKind) { return true; });
    auto dialled = co_await std::move(dialling);
    ProviderLink link(std::move(dialled.socket));
    const auto deadline = loop_.after(kPatience, [&link] { close_quietly(link.socket()); });
    if (url.scheme_id() == boost::urls::scheme::https) co_await link.start_tls(trust_, destination.host);
    has_sent = true;
    co_await link.exchange(text);
    WebReply reply{link.reply().result_int(), std::string(link.reply()[http::field::content_type])};
    if (const std::string_view location = link.reply()[http::field::location];
        reply.status / 100 == 3 && !location.empty())
      reply.body = fmt::format("[Karsa follows no redirect. This one leads to {}]\n", location);
    while (wants_body && !link.is_reply_complete() && reply.body.size() <= kMaxReplyBytes) {
      const auto piece = co_await link.read_piece();
      reply.body += piece;
    }
    if (reply.body.size() > kMaxReplyBytes)
      reply.body = reply.body.substr(0, kMaxReplyBytes) + "\n[Karsa cut the reply here, at 4 MiB.]";
    co_return reply;
  } catch (const std::exception& error) {
    const auto* system = dynamic_cast<const boost::system::system_error*>(&error);
    const auto cause = system != nullptr ? system->code().message() : error.what();
    if (has_sent)
      fail(Reason::uncertain, "{} gave no whole answer within a minute ({}), and may have acted on the request",
           destination.text(), cause);
    fail(Reason::unavailable, "{} cannot be reached ({}); nothing was sent", destination.text(), cause);
  }
}

}  // namespace karsa
