#include "net/usage_meter.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxKeptBytes = size_t{32} << 20U;

// A wrong figure must neither overflow a sum nor give budget back.
int64_t count_in(JsonView figure, int64_t otherwise = 0) {
  constexpr int64_t kMost = 1'000'000'000;
  return std::clamp<int64_t>(figure.integer(otherwise), 0, kMost);
}

}  // namespace

Tokens UsageMeter::feed(std::string_view chunk) {
  bytes_ += std::ssize(chunk);
  const auto before = total_;
  if (!is_whole_ && !trim(chunk).empty()) is_whole_ = trim(chunk).starts_with('{');
  if (is_whole_.value_or(false)) {
    if (whole_.size() < kMaxKeptBytes) whole_ += chunk;
    return {};
  }
  lines_.feed(chunk, [this](std::string_view line) {
    if (line.starts_with("data:") && line.contains("\"usage")) read_usage(line.substr(5));
  });
  if (lines_.pending() > kMaxKeptBytes) lines_ = {};
  return total_ - before;
}

Tokens UsageMeter::finish() {
  const auto before = total_;
  feed("\n");
  read_usage(whole_);
  has_finished_ = true;
  return total_ - before;
}

// Every dialect reports totals for the reply, so a later figure replaces an earlier one.
void UsageMeter::read_usage(std::string_view json_text) {
  const auto parsed = parse_json_or_null(json_text);
  const JsonView event(parsed);
  if (const auto gemini = event["usageMetadata"]) {
    total_.cache_read = count_in(gemini["cachedContentTokenCount"], total_.cache_read);
    if (const auto input = gemini["promptTokenCount"])
      total_.input = std::max<int64_t>(0, count_in(input) - total_.cache_read);
    total_.output =
        std::max(total_.output, count_in(gemini["candidatesTokenCount"]) + count_in(gemini["thoughtsTokenCount"]));
    return;
  }
  const auto usage = event["usage"]     ? event["usage"]
                     : event["message"] ? event["message"]["usage"]
                                        : event["response"]["usage"];
  const auto first_of = [&](std::string_view one, std::string_view other) {
    return usage[one] ? usage[one] : usage[other];
  };
  total_.output = count_in(first_of("output_tokens", "completion_tokens"), total_.output);
  total_.cache_read = count_in(usage["cache_read_input_tokens"], total_.cache_read);
  total_.cache_write = count_in(usage["cache_creation_input_tokens"], total_.cache_write);
  const auto input = first_of("input_tokens", "prompt_tokens");
  if (!input) return;
  total_.input = count_in(input);
  // OpenAI counts cached tokens among the input; Anthropic counts them apart.
  if (const auto details = first_of("input_tokens_details", "prompt_tokens_details")) {
    total_.cache_read = count_in(details["cached_tokens"]);
    total_.cache_write = count_in(details["cache_write_tokens"]);
    total_.input = std::max<int64_t>(0, total_.input - total_.cache_read - total_.cache_write);
  }
}

Tokens UsageMeter::estimate_unseen(const Tokens& at_most) const {
  // A streamed token comes in an event of its own, more or less.
  constexpr int64_t kBytesPerStreamedToken = 100;
  if (total_.output > 1 || (has_finished_ && total_ != Tokens{})) return {};
  return {.input = total_ == Tokens{} ? at_most.input / 2 : 0,
          .output = std::min(at_most.output, bytes_ / kBytesPerStreamedToken)};
}

}  // namespace karsa
