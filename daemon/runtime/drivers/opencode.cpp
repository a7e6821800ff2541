// OpenCode, through the Agent Client Protocol.
#include "features/apps/opencode_config.hpp"
#include "runtime/drivers/acp.hpp"

namespace karsa {
namespace {

// Every model request goes to the app's model, and OpenCode loads no code.
json::object without_models_and_plugins(json::object own) {
  for (const auto* field :
       {"provider", "model", "small_model", "enabled_providers", "disabled_providers", "plugin", "server"})
    own.erase(field);
  for (auto& [field, value] : own) {
    if (!is_one_of(field, {"agent", "mode", "command"}) || !value.is_object()) continue;
    for (auto& [name, entry] : value.get_object()) {
      if (entry.is_object()) entry.get_object().erase("model");
    }
  }
  return own;
}

// The last rule that matches wins.
json::object permissions_with(JsonView own) {
  json::object rules{{"*", own.text().empty() ? "allow" : own.text()}};
  merge_patch(rules, own.object());
  rules["question"] = "deny";
  return rules;
}

class OpenCodeDriver : public AcpDriver {
 public:
  using AcpDriver::AcpDriver;

  Invocation invocation() const override {
    const json::value own = read_opencode_config(JsonView::member(setup().plan.config.all, "config").text());
    // An own agent or MCP server could bring back the tools that `tools: gateway` takes away.
    auto config = has_shell() ? without_models_and_plugins(own.get_object()) : json::object{};
    config["model"] = model_id();
    config["provider"] = json::object{{"karsa", provider(own)}};
    merge_patch(config, {{"mcp", json::object{{"karsa", nullptr}}}});
    config["mcp"].as_object()["karsa"] =
        json::object{{"type", "remote"}, {"url", mcp_url()}, {"oauth", false}, {"timeout", 960'000}};
    config["permission"] =
        has_shell() ? permissions_with(JsonView(own)["permission"]) : json::object{{"*", "deny"}, {"karsa_*", "allow"}};
    auto invocation = through_script("opencode.sh", {});
    invocation.files["opencode.json"] = json::serialize(config);
    invocation.files[".gitignore"] = "";  // it would fail on writing one
    return invocation;
  }

 private:
  std::string model_id() const { return "karsa/" + setup().plan.config.model; }

  // With what the own config says of this model, such as its limits.
  json::object provider(JsonView own) const {
    const auto& config = setup().plan.config;
    json::object model;
    for (const auto& [name, theirs] : own["provider"].object())
      merge_patch(model, JsonView(theirs)["models"][config.model].object());
    for (const auto* field : {"id", "provider"}) model.erase(field);
    const bool is_anthropic = config.dialect == Provider::anthropic;
    return {{"npm", is_anthropic ? "@ai-sdk/anthropic" : "@ai-sdk/openai-compatible"},
            {"options", json::object{{"baseURL", gateway_url(kModelPath) + (is_anthropic ? "/v1" : "")},
                                     {"apiKey", kPlaceholderKey}}},
            {"models", json::object{{config.model, model}}}};
  }

  // Its settings name Karsa's server, since only there can it have a time limit.
  json::array mcp_servers(JsonView /*capabilities*/) const override { return {}; }
  bool can_be_steered() const override { return true; }
  // It asks only where an own config says `ask`, and nobody is there to agree.
  bool grants_permissions() const override { return false; }

  // It would go on with the model that it last used.
  void session_resumed() override {
    require("session/set_config_option", {{"sessionId", setup().session}, {"configId", "model"}, {"value", model_id()}},
            [this](JsonView) { session_opened(setup().session); });
  }
};

}  // namespace

std::unique_ptr<Driver> make_opencode_driver(const DriverSetup& setup, DriverEvents& events) {
  return std::make_unique<OpenCodeDriver>(setup, events);
}

}  // namespace karsa
