#include "connectors/mcp/event_stream.hpp"

#include "base/text.hpp"

namespace karsa::connectors {

std::vector<std::string> EventStream::feed(std::string_view piece) {
  std::vector<std::string> events;
  for (const char letter : piece) {
    // A line ends with CR, LF or both.
    if (std::exchange(follows_return_, letter == '\r') && letter == '\n') continue;
    if (letter == '\r' || letter == '\n') {
      take_line(without_bom(std::exchange(line_, {})), events);
    } else {
      line_ += letter;
    }
  }
  return events;
}

void EventStream::break_off() {
  line_.clear();
  data_.clear();
  id_ = last_id_;
}

void EventStream::take_line(std::string_view line, std::vector<std::string>& events) {
  if (line.empty()) {
    last_id_ = id_;
    if (!data_.empty()) events.push_back(std::exchange(data_, {}));
    return;
  }
  const auto field = line.substr(0, line.find(':'));
  auto value = line.substr(std::min(field.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (field == "data") data_.append(value).append("\n");
  if (field == "id" && !value.contains('\0')) id_ = value;
  if (const auto wait = to_number<uint32_t>(value); wait && field == "retry") retry_ = Duration(*wait);
}

}  // namespace karsa::connectors
