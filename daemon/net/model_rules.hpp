// What the model proxy lets through. The key is good for much more than inference, and the agent gets none of that.
#pragma once

#include "runtime/gateway.hpp"

namespace karsa {

// `path` follows the base URL, and has no query. Returns the body to send, or throws an Error.
std::string vet_model_request(const ModelRoute& route, NetworkMode network, std::string_view path,
                              std::string_view body);

// `name` is in lower case.
bool is_passed_to_provider(std::string_view name);
bool is_passed_to_harness(std::string_view name);

// Whether a piece of a stream only keeps the connection open, and so is no sign of progress.
bool is_keep_alive(std::string_view piece);

// The gist of an error reply.
std::string provider_message(std::string_view body);

}  // namespace karsa
