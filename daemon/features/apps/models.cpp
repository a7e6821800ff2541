#include "features/apps/models.hpp"

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <set>

#include "base/known_secrets.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/apps/apps.hpp"
#include "features/apps/logins.hpp"
#include "features/apps/model_names.hpp"
#include "features/apps/picks.hpp"

namespace karsa {
namespace {

constexpr int kMaxPages = 20;
constexpr size_t kMaxModels = 10'000;

std::string page_url(const AppConfig& config, std::string_view cursor) {
  const auto after = [&](std::string_view parameter) {
    return cursor.empty() ? ""
                          : fmt::format("{}={}", parameter, boost::urls::encode(cursor, boost::urls::unreserved_chars));
  };
  if (config.dialect == Provider::anthropic) return config.base_url + "/v1/models?limit=1000" + after("&after_id");
  if (config.dialect == Provider::google) return config.base_url + "/v1beta/models?pageSize=1000" + after("&pageToken");
  return config.base_url + "/models" + after("?after");
}

// The reply is never quoted, since providers quote a key that they reject.
json::value fetch_page(Web& web, const WebRequest& request) {
  WebReply reply;
  try {
    reply = web.fetch(request);
  } catch (const Error& error) {
    fail(Reason::unavailable, "{}",
         error.reason() == Reason::uncertain ? "the provider gave no list of models" : error.what());
  }
  if (reply.status != 200) {
    fail(Reason::unavailable, "{} answered {}; check {}", request.url.substr(0, request.url.find('?')), reply.status,
         reply.status == 401 || reply.status == 403 ? "the picked key" : "`base_url`");
  }
  auto page = parse_json_or_null(without_bom(reply.body));
  if (!page.is_array() && !JsonView(page)["data"] && !JsonView(page)["models"])
    fail(Reason::unavailable, "the provider's answer is no list of models, or has over 4 MiB; check `base_url`");
  return page;
}

std::vector<std::string> names_in(JsonView page, Provider dialect) {
  std::vector<std::string> names;
  for (const JsonView model : (page["data"] ? page["data"] : page["models"] ? page["models"] : page).items()) {
    const auto name = (model["id"] ? model["id"] : model["name"]).text();
    names.emplace_back(name.substr(dialect == Provider::google ? name.rfind('/') + 1 : 0));
  }
  return names;
}

// Empty after the last page.
std::string cursor_after(JsonView page, const std::vector<std::string>& names) {
  if (!page["has_more"].is_true()) return page["nextPageToken"].string();
  return page["last_id"] || names.empty() ? page["last_id"].string() : names.back();
}

struct ListConfigOptions {
  static constexpr OpInfo info{"karsa/app/config-options", Access::members, Mode::read, Base::project,
                               "The choices for one of an app's settings, as `{options, current}`. For `model` they "
                               "are the provider's live list for the picked key, and `current` is what a pattern "
                               "stands for now."};
  Param<std::string> id{"The app."};
  Param<std::string> field{"The setting, such as `model`."};
  OptionalParam<std::string> user{"Ask with this agent's key. An agent always asks with its own."};

  json::value run(Call& call) const {
    const auto app = apps().find(call, *id);
    const auto& manifest = manifest_of(call, app);
    const auto config = config_of(call, app);
    const auto setting = manifest["config"][*field];
    if (!setting)
      fail(Reason::invalid, "{0} has no setting '{1}'; `karsa app show {0}` lists them", app.slug(),
           excerpt(*field, 60));
    if (*field != "model" || setting["choices"] || !config.dialect) {
      return json::object{{"options", json::value_from(setting["choices"].strings())},
                          {"current", JsonView::member(config.all, *field).value()}};
    }
    if (config.base_url.empty())
      fail(Reason::unavailable, "set the provider first: `karsa app configure {} --set base_url=URL`", app.slug());
    if (config.auth == Auth::login)
      fail(Reason::unavailable, "a login stays in its agent's home, so Karsa cannot ask for its models");
    const auto asker = !call.caller.is_person() ? find_document(call.tx.db, call.caller.user.str())
                       : *user                  ? std::optional(find_agent(call, **user))
                                                : std::nullopt;
    const auto key = required_key(call.tx.db, app, manifest, config, asker ? &*asker : nullptr);
    return call.then([&services = call.services, config, key]() -> Call::Step {
      const auto names = list_models(services.web, services.keyring, config, key);
      const auto current = is_model_pattern(config.model) ? newest_model(config.model, names) : config.model;
      return [result = json::object{{"options", json::value_from(names)}, {"current", text_or_null(current)}}](
                 Call& /*call*/) { return result; };
    });
  }
};
BOOST_DESCRIBE_STRUCT(ListConfigOptions, (), (id, field, user))

}  // namespace

void declare_model_ops(Registry& registry) {
  registry.add<ListConfigOptions>();
  declare_login_ops(registry);
}

bool takes_key(const AppConfig& config) { return config.auth == Auth::key; }

SecretId required_key(Database& db, const Document& app, const Manifest& manifest, const AppConfig& config,
                      const Document* agent) {
  if (manifest.key_variable.empty() || !takes_key(config)) return {};
  auto key = agent != nullptr ? key_for(db, app, *agent) : pick_of(db, app, "");
  if (!key) {
    fail(Reason::unavailable,
         "{0} has no key. Store one with `karsa secret create --title {0} --value`, then pick it with `karsa app "
         "set-key {0} --env {1} --secret ID`.",
         app.slug(), manifest.key_variable);
  }
  return key;
}

Headers key_headers(Provider provider, std::string_view base_url, const SecretId& id, const std::string& key) {
  if (key.empty() || std::ranges::any_of(key, [](unsigned char letter) { return letter <= ' ' || letter > '~'; })) {
    fail(Reason::invalid,
         "{0} has spaces, line breaks or other signs that no key has. Store the key alone with "
         "`karsa secret rotate {0}`.",
         id);
  }
  if (provider == Provider::google) return {{"x-goog-api-key", key}};
  if (provider == Provider::openai) return {{"Authorization", "Bearer " + key}};
  if (base_url == "https://api.anthropic.com") return {{"x-api-key", key}};
  // Of those that copy Anthropic's API, some read the one and some the other.
  return {{"x-api-key", key}, {"Authorization", "Bearer " + key}};
}

std::vector<std::string> list_models(Web& web, Keyring& keyring, const AppConfig& config, const SecretId& key) {
  auto headers = key ? key_headers(config.dialect.value(), config.base_url, key, keyring.look_up(key)) : Headers();
  if (config.dialect == Provider::anthropic) headers.emplace_back("anthropic-version", "2023-06-01");
  std::set<std::string> names;
  std::string cursor;
  for (int pages = 0; pages < kMaxPages && names.size() <= kMaxModels; ++pages) {
    const auto fetched = fetch_page(web, {"GET", page_url(config, cursor), headers});
    const auto listed = names_in(fetched, config.dialect.value());
    std::ranges::copy_if(listed, std::inserter(names, names.end()), [&](const std::string& name) {
      return is_plain_model_name(name) && masked(name, {key}) == name;
    });
    const auto next = cursor_after(fetched, listed);
    if ((next.empty() || next == cursor) && names.size() <= kMaxModels) return {names.begin(), names.end()};
    cursor = next;
  }
  fail(Reason::too_large, "the provider lists over {} models or {} pages; name the model in full", kMaxModels,
       kMaxPages);
}

}  // namespace karsa
