#include "base/utf8.hpp"
#include "net/model_rules.hpp"
#include "net/usage_meter.hpp"
#include "tests/fuzz/targets.hpp"

namespace karsa::fuzz {
namespace {

Tokens counted_in(std::string_view stream, size_t piece) {
  UsageMeter meter;
  Tokens total;
  for (size_t at = 0; at < stream.size(); at += piece) total = total + meter.feed(stream.substr(at, piece));
  total = total + meter.finish();
  return total + meter.estimate_unseen({.input = 1000, .output = 1000});
}

}  // namespace

void provider_stream(std::string_view bytes) {
  const auto tokens = counted_in(bytes, bytes.size());
  require(tokens == counted_in(bytes, piece_size_for(bytes)), "it does not matter where a stream is cut");
  require(std::min({tokens.input, tokens.output, tokens.cache_read, tokens.cache_write, tokens.total()}) >= 0,
          "no reply gives budget back");
  const auto message = provider_message(bytes);
  require(to_utf8(message) == message && message.size() < 400, "a provider's message is short UTF-8");
  is_keep_alive(bytes);
  limit_ends_at([](std::string_view /*header*/) { return ""; }, bytes, Time{});
}

}  // namespace karsa::fuzz
