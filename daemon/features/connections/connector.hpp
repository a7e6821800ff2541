// How an op reaches the service behind a connection: through karsa-connector, in a sandbox that holds that one login.
#pragma once

#include "api/op.hpp"
#include "base/connector_kind.hpp"
#include "base/network_policy.hpp"
#include "features/services.hpp"

namespace karsa {

struct ConnectorPlan {
  ConnectorKind kind;
  ProjectId project;
  std::string app;  // its id
  // Calls with the same key share a process, one at a time. It starts with the id of the document that it ends with.
  std::string key;
  std::string source;  // of its outside text, such as "the mail connection work"
  json::object settings;
  SecretId secret;
  NetworkPolicy network;

  bool operator==(const ConnectorPlan&) const = default;
};

struct Outing;

struct ConnectorCall {
  std::string tool;
  json::object params;
  // If it gets no answer, it is `uncertain`, and is not made again.
  bool acts = false;
  Duration patience = std::chrono::minutes(2);
  // For a browser, whose plan opens no host.
  std::shared_ptr<Outing> outing;
};

class Connectors {
 public:
  virtual ~Connectors() = default;
  // Blocks. Throws the connector's error, as outside text.
  virtual json::value ask(const ConnectorPlan& plan, const ConnectorCall& call) = 0;
};

// The one that is named. Otherwise the caller's own of this kind, or the only one.
Document find_connection(const Call& call, ConnectorKind kind, const std::optional<std::string>& name);
// Throws unless its app is enabled.
ConnectorPlan plan_of(Database& db, const Catalog& catalog, const Document& connection);
// The same, after `begin_use`.
ConnectorPlan plan_for_use(Call& call, const Document& connection);

// For an op's `run`. The result is outside text: the connector's, or what `finish` makes of it.
json::value ask_connector(Call& call, const Document& connection, ConnectorCall question,
                          std::function<json::value(Call&, const json::value&)> finish = nullptr);
// For an op's `complete`. The connector's result is the params, and `connection` is added to them.
Completion ask_to_complete(Call& call, const Document& connection, ConnectorCall question);
// For an op's effect. Stores what a connector has fetched; the step makes it a marked file, and gives that.
Call::Step save_outside_file(const fs::path& folder, std::string name, std::string_view bytes, std::string source);

}  // namespace karsa
