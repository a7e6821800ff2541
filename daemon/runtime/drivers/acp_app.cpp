// A CLI of which Karsa knows only what its manifest's `acp` and the app's settings say.
#include "runtime/drivers/acp.hpp"

namespace karsa {
namespace {

class AcpAppDriver : public AcpDriver {
 public:
  using AcpDriver::AcpDriver;

  Invocation invocation() const override {
    auto invocation = through_script("acp.sh", {setup().plan.config.command, section()["instructions"].string()});
    for (const auto& argument : section()["args"].strings()) invocation.command.push_back(filled(argument));
    for (const auto& [name, value] : variables()) invocation.environment.push_back(fmt::format("{}={}", name, value));
    for (const auto& [name, value] : section()["env"].object())
      invocation.environment.push_back(fmt::format("{}={}", std::string_view(name), filled(JsonView(value).string())));
    for (const auto& [name, content] : section()["files"].object())
      invocation.files.emplace(name,
                               filled(content.is_string() ? JsonView(content).string() : json::serialize(content)));
    return invocation;
  }

 private:
  JsonView section() const { return (*setup().plan.manifest)["acp"]; }

  std::map<std::string_view, std::string> variables() const {
    return {{"KARSA_CLI", setup().program},
            {"KARSA_MODEL", setup().plan.config.model},
            {"KARSA_MODEL_URL", gateway_url(kModelPath)},
            {"KARSA_MODEL_KEY", std::string(kPlaceholderKey)},
            {"KARSA_MCP_URL", mcp_url()}};
  }

  std::string filled(std::string text) const {
    for (const auto& [name, value] : variables())
      text = replace_all(std::move(text), fmt::format("${{{}}}", name), value);
    return text;
  }

  json::array mcp_servers(JsonView capabilities) const override {
    if (!capabilities["mcpCapabilities"]["http"].is_true()) return {};  // it has the karsa command
    return json::array(
        1, json::object{{"type", "http"}, {"name", "karsa"}, {"url", mcp_url()}, {"headers", json::array{}}});
  }

  std::string preamble() const override { return section()["instructions"] ? "" : setup().plan.instructions + "\n\n"; }
};

}  // namespace

std::unique_ptr<Driver> make_acp_driver(const DriverSetup& setup, DriverEvents& events) {
  return std::make_unique<AcpAppDriver>(setup, events);
}

}  // namespace karsa
