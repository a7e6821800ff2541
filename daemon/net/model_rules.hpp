// What the model proxy lets through. The key is good for much more than inference, and the agent gets none of that.
#pragma once

#include "runtime/gateway.hpp"

namespace karsa {

struct VettedRequest {
  std::string body;
  Tokens at_most;      // nothing, for a route that is free
  std::string target;  // where it goes, if not where the harness sent it
};

// `path` follows the base URL, and has no query. Returns what to send, or throws an Error.
VettedRequest vet_model_request(const ModelRoute& route, NetworkMode network, std::string_view path,
                                std::string_view body);

// `name` is in lower case.
bool is_passed_to_provider(std::string_view name);
bool is_part_of_login(std::string_view name);
bool is_passed_to_harness(std::string_view name);

// Whether a piece of a stream only keeps the connection open, and so is no sign of progress.
bool is_keep_alive(std::string_view piece);

// The gist of an error reply.
std::string provider_message(std::string_view body);

// When a limit ends, if the refusal says. `header` looks one up.
std::optional<Time> limit_ends_at(const std::function<std::string_view(std::string_view)>& header,
                                  std::string_view body, Time now);

}  // namespace karsa
