#include "features/chat/mentions.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace karsa {
namespace {

// More than any message addresses; it bounds the look-ups that one message can cause.
constexpr size_t kMaxMentions = 100;

bool is_handle_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-'; }

// The handle of a mention at the very start of the text, or nothing.
std::string_view handle_at(std::string_view text) {
  if (!text.starts_with('@')) return {};
  text.remove_prefix(1);
  auto handle = text.substr(0, std::ranges::find_if_not(text, is_handle_letter) - text.begin());
  const auto rest = text.substr(handle.size());
  const bool goes_on = rest.starts_with('/') || rest.starts_with('_') || rest.starts_with('@') ||
                       (rest.size() > 1 && rest[0] == '.' && is_handle_letter(rest[1]));
  while (handle.ends_with('-')) handle.remove_suffix(1);
  return goes_on ? std::string_view() : handle;
}

}  // namespace

std::vector<std::string> mentions_in(std::string_view text) {
  std::vector<std::string> handles;
  for (size_t at = 0; at < text.size() && handles.size() < kMaxMentions; ++at) {
    if (text[at] == '`') {
      const auto* fence = text.substr(at).starts_with("```") ? "```" : "`";
      const auto width = std::string_view(fence).size();
      const auto close = text.find(fence, at + width);
      at = (close == std::string_view::npos ? at : close) + width - 1;
    } else if (at == 0 || !(is_handle_letter(text[at - 1]) || std::string_view("/._@").contains(text[at - 1]))) {
      auto handle = to_lower(handle_at(text.substr(at)));
      if (!handle.empty() && !std::ranges::contains(handles, handle)) handles.push_back(std::move(handle));
    }
  }
  return handles;
}

std::string_view after_leading_mentions(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  for (auto handle = handle_at(text); !handle.empty(); handle = handle_at(text)) {
    text.remove_prefix(1 + handle.size());
    if (text.starts_with(':') || text.starts_with(',')) text.remove_prefix(1);
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  }
  return text;
}

std::vector<std::string> leading_mentions(std::string_view text) {
  return mentions_in(text.substr(0, text.size() - after_leading_mentions(text).size()));
}

}  // namespace karsa
