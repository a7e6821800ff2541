#include "net/usage_meter.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxKeptBytes = size_t{32} << 20U;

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
    if (line.starts_with("data:") && contains(line, "\"usage")) read_usage(line.substr(5));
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
    total_.cache_read = gemini["cachedContentTokenCount"].integer(total_.cache_read);
    if (const auto input = gemini["promptTokenCount"]) total_.input = input.integer() - total_.cache_read;
    total_.output =
        std::max(total_.output, gemini["candidatesTokenCount"].integer() + gemini["thoughtsTokenCount"].integer());
    return;
  }
  const auto usage = event["usage"]     ? event["usage"]
                     : event["message"] ? event["message"]["usage"]
                                        : event["response"]["usage"];
  const auto first_of = [&](std::string_view one, std::string_view other) {
    return usage[one] ? usage[one] : usage[other];
  };
  total_.output = first_of("output_tokens", "completion_tokens").integer(total_.output);
  total_.cache_read = usage["cache_read_input_tokens"].integer(total_.cache_read);
  total_.cache_write = usage["cache_creation_input_tokens"].integer(total_.cache_write);
  const auto input = first_of("input_tokens", "prompt_tokens");
  if (!input) return;
  total_.input = input.integer();
  // OpenAI counts cached tokens among the input; Anthropic counts them apart.
  if (const auto details = first_of("input_tokens_details", "prompt_tokens_details")) {
    total_.cache_read = details["cached_tokens"].integer();
    total_.cache_write = details["cache_write_tokens"].integer();
    total_.input -= total_.cache_read + total_.cache_write;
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
