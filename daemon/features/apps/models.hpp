// Which model an app uses, and how it is let in at its provider.
#pragma once

#include "api/op.hpp"
#include "features/apps/config.hpp"
#include "features/services.hpp"

namespace karsa {

using Headers = std::vector<std::pair<std::string, std::string>>;

void declare_model_ops(Registry& registry);

// Whether its model needs a picked key.
bool takes_key(const AppConfig& config);
// The key that the agent, or with none the app, sends to its provider; empty if it needs none. Throws if none is
// picked.
SecretId required_key(Database& db, const Document& app, const Manifest& manifest, const AppConfig& config,
                      const Document* agent);
// Throws if the value cannot be a key.
Headers key_headers(Provider provider, std::string_view base_url, const SecretId& id, const std::string& key);

// The provider's live list. Blocks.
std::vector<std::string> list_models(Web& web, Keyring& keyring, const AppConfig& config, const SecretId& key);

}  // namespace karsa
