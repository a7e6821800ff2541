#include "net/model_rules.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "features/apps/model_names.hpp"

namespace karsa {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool is_inference_route(Provider provider, std::string_view path) {
  if (provider == Provider::google) {
    return path.starts_with("/v1beta/models/") &&
           is_one_of(path.substr(path.rfind(':') + 1), {"generateContent", "streamGenerateContent", "countTokens"});
  }
  return provider == Provider::anthropic ? is_one_of(path, {"/v1/messages", "/v1/messages/count_tokens"})
                                         : is_one_of(path, {"/responses", "/responses/compact", "/chat/completions"});
}

// A list of what is known to stay at home, since providers keep adding tools of their own.
bool runs_in_the_sandbox(JsonView tool) {
  const auto type = tool["type"].text();
  return is_one_of(type, {"", "function", "custom", "namespace", "local_shell", "apply_patch"}) ||
         starts_with_any(type, {"tool_search", "bash_", "text_editor_", "memory_"});
}

// Text has three to four bytes to a token.
Tokens most_tokens_of(JsonView request, size_t bytes) {
  constexpr int64_t kUsualMost = 32'000;
  int64_t output = 0;
  for (const auto* limit : {"max_tokens", "max_output_tokens", "max_completion_tokens", "maxOutputTokens"})
    output = std::max(output, request[limit].integer());
  return {.input = static_cast<int64_t>(bytes / 2),
          .output = (output > 0 ? std::min<int64_t>(output, 10'000'000) : kUsualMost) *
                    std::clamp<int64_t>(request["n"].integer(request["candidateCount"].integer()), 1, 128)};
}

bool is_remote(JsonView url) { return !url.text().empty() && !url.text().starts_with("data:"); }

// Whether the request would have the provider reach the web: through a tool of its own, or to fetch an attachment.
bool reaches_the_web(JsonView part) {
  if (part["mcp_servers"] || part["web_search_options"] || part["source"]["type"] == "url" ||
      is_remote(part["image_url"]) || is_remote(part["image_url"]["url"]) || is_remote(part["file_url"]) ||
      !std::ranges::all_of(part["tools"].items(), runs_in_the_sandbox)) {
    return true;
  }
  if (std::ranges::any_of(part.items(), reaches_the_web)) return true;
  // A tool call's arguments and a tool's schema are data, whatever their keys are called.
  return std::ranges::any_of(part.object(), [&](const auto& member) {
    const bool is_data = is_one_of(member.key(), {"input_schema", "parameters"}) ||
                         (member.key() == "input" && part["type"] == "tool_use");
    return !is_data && reaches_the_web(member.value());
  });
}

bool gemini_reaches_the_web(JsonView request) {
  const auto is_remote_file = [](JsonView part) { return part["fileData"] || part["file_data"]; };
  const auto is_providers_tool = [](JsonView tool) {
    return tool.object().size() > (tool["functionDeclarations"] ? 1 : 0);
  };
  // Google's parser takes a single entry in the place of a list.
  const auto any_in = [](JsonView list, const auto& test) {
    return list.value().is_object() ? test(list) : std::ranges::any_of(list.items(), test);
  };
  const auto has_remote_file = [&](JsonView content) {
    return any_in(content["parts"], [&](JsonView part) {
      return is_remote_file(part) || any_in(part["functionResponse"]["parts"], is_remote_file) ||
             any_in(part["function_response"]["parts"], is_remote_file);
    });
  };
  return any_in(request["tools"], is_providers_tool) || any_in(request["contents"], has_remote_file) ||
         has_remote_file(request["systemInstruction"]) || has_remote_file(request["system_instruction"]) ||
         request["generateContentRequest"] || request["generate_content_request"];
}

[[noreturn]] void refuse_web_tools() {
  fail(Reason::forbidden, "the provider's web tools are closed to this agent, because its network mode is not `auto`");
}

// The path names the model. Gemini CLI swaps in others, for side jobs and for names that it does not know, so every
// request is sent to the app's.
VettedRequest vet_gemini_request(const ModelRoute& route, NetworkMode network, std::string_view path,
                                 json::value& request, size_t bytes) {
  if (network != NetworkMode::open && gemini_reaches_the_web(request)) refuse_web_tools();
  if (!is_plain_model_name(replace_all(route.model, "*", "")))
    fail(Reason::invalid, "`model` has signs that no model's name has; change it with `karsa app configure`");
  request.get_object().erase("model");
  const auto action = path.substr(path.rfind(':'));
  return {json::serialize(request),
          action == ":countTokens" ? Tokens{} : most_tokens_of(JsonView(request)["generationConfig"], bytes),
          fmt::format("/v1beta/models/{}{}{}", route.model, action, action.starts_with(":stream") ? "?alt=sse" : "")};
}

}  // namespace

VettedRequest vet_model_request(const ModelRoute& route, NetworkMode network, std::string_view path,
                                std::string_view body) {
  if (!is_inference_route(route.provider, path))
    fail(Reason::not_found, "Karsa's model proxy serves inference routes only");
  // A request holds the whole conversation; one arena spares thousands of allocations.
  json::monotonic_resource arena(2 * body.size() + 1);
  auto request = parse_json_or_null(body, &arena);
  if (request.is_null()) request = parse_json_or_null(mend_json(body), &arena);
  if (!request.is_object()) fail(Reason::invalid, "a model request must be a JSON object");
  if (route.provider == Provider::google) return vet_gemini_request(route, network, path, request, body.size());
  // Claude Code takes a suffix such as [1m] as an option, and does not send it.
  const auto model = JsonView(request)["model"];
  if (model != route.model && model != route.model.substr(0, route.model.find('['))) {
    fail(Reason::forbidden, "this app may use only the model {}; a person can change that with `karsa app configure`",
         route.model);
  }
  if (network != NetworkMode::open && reaches_the_web(request)) refuse_web_tools();
  // Its reply would come back before the work, and without the count.
  if (JsonView(request)["background"].is_true())
    fail(Reason::forbidden, "a request with `background` cannot be counted against a budget; send it without");
  if (path == "/chat/completions" && JsonView(request)["stream"].is_true()) {
    merge_patch(request.get_object(), {{"stream_options", json::object{{"include_usage", true}}}});
  }
  // Written anew, so that the provider reads what was judged here, and not a second key of the same name.
  return {json::serialize(request), path.ends_with("/count_tokens") ? Tokens{} : most_tokens_of(request, body.size())};
}

bool is_passed_to_provider(std::string_view name) {
  return is_one_of(name, {"accept", "user-agent", "anthropic-version", "anthropic-beta", "openai-beta", "originator",
                          "version", "x-app", "session-id", "session_id", "thread-id", "x-client-request-id",
                          "x-goog-api-client"}) ||
         starts_with_any(name, {"x-stainless-", "x-codex-", "x-claude-code-", "x-openai-", "x-session-"});
}

bool is_part_of_login(std::string_view name) { return is_one_of(name, {"authorization", "chatgpt-account-id"}); }

bool is_passed_to_harness(std::string_view name) {
  return is_one_of(name, {"request-id", "x-request-id", "x-should-retry", "openai-model", "x-reasoning-included"}) ||
         starts_with_any(name, {"retry-after", "anthropic-ratelimit-", "x-ratelimit-", "x-codex-"});
}

bool is_keep_alive(std::string_view piece) {
  constexpr size_t kLongest = 200;
  return !piece.empty() && piece.size() < kLongest &&
         std::ranges::all_of(
             split(piece, '\n'),
             [](std::string_view line) {
               return trim(line).empty() || starts_with_any(line, {":", "event:"}) || line.contains(R"("ping"})") ||
                      line.contains(R"("keepalive")");
             });
}

std::string provider_message(std::string_view body) {
  constexpr size_t kMaxBytes = 300;
  const auto parsed = parse_json_or_null(body);
  const auto error = JsonView(parsed)["error"];
  for (const auto candidate : {error["message"], error, JsonView(parsed)["message"]}) {
    if (!candidate.text().empty()) return excerpt(candidate.text(), kMaxBytes);
  }
  return excerpt(to_utf8(body), kMaxBytes);
}

std::optional<Time> limit_ends_at(const std::function<std::string_view(std::string_view)>& header,
                                  std::string_view body, Time now) {
  using std::chrono::seconds;
  const auto parsed = parse_json_or_null(body);
  const auto error = JsonView(parsed)["error"];
  const auto number_in = [&](std::string_view name) { return to_number<uint32_t>(trim(header(name))); };
  if (const auto wait = number_in("retry-after")) return now + seconds(*wait);
  if (const auto wait = number_in("retry-after-ms")) return now + Duration(*wait);
  if (const auto at = number_in("anthropic-ratelimit-unified-reset")) return Time(seconds(*at));
  if (error["resets_in_seconds"]) return now + seconds(static_cast<uint32_t>(error["resets_in_seconds"].integer()));
  if (error["resets_at"].integer() > 0) return Time(seconds(static_cast<uint32_t>(error["resets_at"].integer())));
  return std::nullopt;
}

}  // namespace karsa
