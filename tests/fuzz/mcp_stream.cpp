#include <algorithm>
#include <tuple>

#include "connectors/mcp/event_stream.hpp"
#include "tests/fuzz/targets.hpp"

namespace karsa::fuzz {
namespace {

auto read_in_pieces(std::string_view bytes, size_t piece) {
  connectors::EventStream stream;
  std::vector<std::string> events;
  for (size_t at = 0; at < bytes.size(); at += piece) events.append_range(stream.feed(bytes.substr(at, piece)));
  // It is sent back in a header.
  require(stream.last_id().find_first_of(std::string_view("\r\n\0", 3)) == std::string::npos,
          "an event's id is one line, without NUL");
  return std::tuple(events, stream.last_id(), stream.retry());
}

}  // namespace

void mcp_stream(std::string_view bytes) {
  require(read_in_pieces(bytes, bytes.size()) == read_in_pieces(bytes, piece_size_for(bytes)),
          "it does not matter where a stream is cut");
}

}  // namespace karsa::fuzz
