#include "cli/command.hpp"

#include <cmath>

#include "base/ids.hpp"

namespace karsa::cli {

const std::vector<std::string>& Invocation::values(std::string_view name) const {
  static const std::vector<std::string> none;
  const auto found = given_.find(name);
  return found == given_.end() ? none : found->second;
}

json::value Invocation::number(std::string_view name) const {
  if (!has(name)) return nullptr;
  const auto parsed = to_number<int64_t>(value(name));
  if (!parsed) throw UsageError(fmt::format("{} takes a whole number, not '{}'", name, value(name)));
  return *parsed;
}

json::value Invocation::decimal(std::string_view name) const {
  if (!has(name)) return nullptr;
  const auto parsed = to_number<double>(value(name));
  if (!parsed || !std::isfinite(*parsed))
    throw UsageError(fmt::format("{} takes a number such as 2.5, not '{}'", name, value(name)));
  return *parsed;
}

json::value Invocation::parsed(std::string_view name) const {
  return has(name) ? parse_json(text_argument(value(name)), fmt::format("the argument {}", name)) : json::value();
}

json::array Invocation::list(std::string_view name) const {
  json::array items;
  for (const auto& given : values(name)) {
    if (!given.empty()) items.emplace_back(given);
  }
  return items;
}

json::object Invocation::pairs(std::string_view name) const {
  json::object members;
  for (const std::string_view pair : values(name)) {
    if (pair.empty()) continue;
    const auto equals = pair.find('=');
    if (equals == std::string_view::npos) throw UsageError(fmt::format("{} takes NAME=VALUE, not '{}'", name, pair));
    members[trim(pair.substr(0, equals))] = text_or_null(pair.substr(equals + 1));
  }
  return members;
}

const Endpoint& Invocation::endpoint() {
  if (!endpoint_) endpoint_ = Endpoint::from_environment(value("--host"));
  return *endpoint_;
}

const std::string& Invocation::project() {
  if (!project_.empty()) return project_;
  const char* preset = std::getenv("KARSA_PROJECT");
  project_ = has("--project") ? value("--project") : preset != nullptr ? preset : "";
  if (project_.empty() && !endpoint().is_sandbox()) {
    std::error_code deleted;
    const auto directory = endpoint().tunnel ? "" : printable(fs::current_path(deleted).string());
    const auto current = call_server("karsa/project/current", {{"directory", directory}});
    project_ = JsonView(current)["frontmatter"]["_slug"].text();
  }
  return project_;
}

json::value Invocation::call_in(std::string_view project, std::string_view method, json::object params) {
  // Null means the same as absent, and would only clutter a card.
  for (auto* param = params.begin(); param != params.end();)
    param = param->value().is_null() ? params.erase(param) : param + 1;
  const auto body = rpc_body(method, std::move(params));
  // A restart may close the connection at any moment. The key makes it safe to ask again.
  const auto key = fmt::format("Idempotency-Key: {}\r\n", random_text(20));
  for (bool is_retry = false;; is_retry = true) {
    if (!http_) http_.emplace(endpoint());
    try {
      http_->send("POST", endpoint().base(project) + "/rpc", body, key);
      return result_of(http_->receive());
    } catch (const ConnectionLost&) {
      http_.reset();
      if (is_retry) throw;
    }
  }
}

json::value Invocation::call(std::string_view method, json::object params) {
  return call_in(project(), method, std::move(params));
}
json::value Invocation::call_server(std::string_view method, json::object params) {
  return call_in("", method, std::move(params));
}

json::array Invocation::list_all(std::string_view collection, json::object params) {
  constexpr size_t kPage = 1000;
  const auto method = fmt::format("karsa/{}/list", collection);
  const bool server_wide = collection == "project" || collection == "secret";
  params["limit"] = kPage;
  json::array all;
  for (;;) {
    auto page = server_wide ? call_server(method, params) : call(method, params);
    std::ranges::move(page.as_array(), std::back_inserter(all));
    if (page.as_array().size() < kPage) return all;
    params["after"] = all.back().at("id");
  }
}

bool Invocation::printed_json(const json::value& result) const {
  if (has("--json")) print_json(result);
  return has("--json");
}

int Invocation::report(const json::value& result, std::string_view text) const {
  if (!printed_json(result)) say(text);
  return 0;
}

void Invocation::confirm(std::string_view question) const {
  if (has("--yes")) return;
  if (!can_ask()) fail(Reason::invalid, "{} Add --yes to go ahead.", question);
  if (!ask_yes_or_no(question, false)) fail(Reason::invalid, "nothing was changed");
}

std::string text_argument(const std::string& given) {
  if (given != "-") return given;
  return as_typed(read_to_end(STDIN_FILENO, "read standard input"));
}

std::string as_typed(std::string_view saved) { return replace_all(std::string(without_bom(saved)), "\r\n", "\n"); }

std::string rpc_body(std::string_view method, json::object params) {
  auto body = json::serialize(json::object{{"method", method}, {"params", std::move(params)}});
  if (parse_json_or_null(body).is_null())
    fail(Reason::invalid, "the text is not UTF-8; convert it, for example with `iconv -t UTF-8`");
  return body;
}

}  // namespace karsa::cli
