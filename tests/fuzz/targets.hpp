// Each target gives one parser any bytes, and throws if a promise of that parser's does not hold. libFuzzer drives
// them in tests/fuzz/run; the unit tests drive them with the seeds and seeded changes to those.
#pragma once

#include <array>
#include <stdexcept>
#include <string_view>

namespace karsa::fuzz {

void helper_message(std::string_view bytes);
void filter(std::string_view bytes);
void harness_stream(std::string_view bytes);
void provider_stream(std::string_view bytes);
void model_request(std::string_view bytes);
void proxy_request(std::string_view bytes);
void imap_response(std::string_view bytes);
void mcp_stream(std::string_view bytes);

struct Target {
  std::string_view name;  // also of its file in seeds/
  void (*run)(std::string_view bytes);
};

inline constexpr std::array<Target, 8> kTargets{{{"helper_message", helper_message},
                                                 {"filter", filter},
                                                 {"harness_stream", harness_stream},
                                                 {"provider_stream", provider_stream},
                                                 {"model_request", model_request},
                                                 {"proxy_request", proxy_request},
                                                 {"imap_response", imap_response},
                                                 {"mcp_stream", mcp_stream}}};

// From 1 to 61, and small enough to cut the input.
inline size_t piece_size_for(std::string_view bytes) { return 1 + (bytes.size() / 3 % 61); }

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

}  // namespace karsa::fuzz
