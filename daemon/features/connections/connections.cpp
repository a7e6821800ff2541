#include "features/connections/connections.hpp"

#include <fmt/format.h>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/apps/apps.hpp"
#include "features/audit/audit.hpp"
#include "features/connections/connector.hpp"
#include "features/connections/http_calls.hpp"
#include "features/connections/news.hpp"
#include "features/connections/settings.hpp"
#include "features/secrets/secrets.hpp"
#include "features/tools/pinned_tools.hpp"
#include "features/tools/servers.hpp"
#include "features/tools/tools.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxConnections = 100;
// A server may have to be installed first.
constexpr auto kCheckPatience = std::chrono::minutes(10);

void settle_with_app(const Call& call, Document& connection) {
  const auto app = apps().find(call, connection["app"].text());
  const auto connector = manifest_of(call, app)["connector"];
  if (!connector || connector["kind"] == name_of(ConnectorKind::browser))
    fail(Reason::invalid, "{} takes no connections; `karsa app search connector` lists the apps that do", app.slug());
  if (connection["base_url"] || connection["header"])
    fail(Reason::invalid, "`base_url` and `header` are for an HTTP API; a connection of {} has `settings`", app.slug());
  if (connector["secret"]["required"].is_true() && !connection["secret_id"])
    fail(Reason::invalid, "`secret_id` is missing. {}", connector["secret"]["help"].text());
  connection.frontmatter["app"] = app.id;
  connection.frontmatter["kind"] = connector["kind"].value();
  connection.frontmatter["settings"] = settle_settings(connector, connection["settings"].object());
  if (is_mcp_server(connection)) return check_server_settings(connection);
  if (connection["classes"]) fail(Reason::invalid, "`classes` are for an HTTP API or an MCP server");
}

std::vector<std::string> users_of(const Document& connection) {
  return connection["user_id"] ? std::vector{connection["user_id"].string()} : connection["user_ids"].strings();
}

void settle_users(const Call& call, Document& connection) {
  if (connection["user_id"] && connection["user_ids"]) fail(Reason::invalid, "give `user_id` or `user_ids`, not both");
  json::array ids;
  for (const auto& name : users_of(connection)) {
    if (const json::value id(users().find(call, name).id); !std::ranges::contains(ids, id)) ids.push_back(id);
  }
  if (connection["user_id"]) connection.frontmatter["user_id"] = ids.front();
  if (connection["user_ids"]) connection.frontmatter["user_ids"] = ids;
}

void settle(const Call& call, Document& connection) {
  settle_users(call, connection);
  // Whoever changes it must own the secret, or they could send it to a server of theirs.
  if (connection["secret_id"])
    connection.frontmatter["secret_id"] = secrets().find(call, connection["secret_id"].text()).id;
  if (connection["app"]) return settle_with_app(call, connection);
  if (connection["settings"]) fail(Reason::invalid, "`settings` are for a connection with an `app`");
  settle_api(connection);
}

// Takes the step with what the connector found, if the login works.
json::value try_login_then(Call& call, const Document& connection,
                           std::function<json::value(Call&, const json::value& found)> step) {
  return call.then([&connectors = call.services.connectors, step = std::move(step),
                    plan = plan_of(call.tx.db, call.services.catalog, connection)]() -> Call::Step {
    return [step, found = connectors.ask(plan, {.tool = "check", .patience = kCheckPatience})](Call& next) {
      return step(next, found);
    };
  });
}

// Records what a check found. For an MCP server, the result also says how its `tools` have changed.
json::value with_check(Call& call, const Document& connection, JsonView found, json::value result) {
  note_check(call.tx, connection, found);
  if (is_mcp_server(connection)) result.as_object()["tools"] = pin_tools(call.tx.db, connection, found);
  return result;
}

void require_room(const Call& call) {
  if (count_documents(call.tx.db, in_collection(call.project, "connection")) >= kMaxConnections)
    fail(Reason::too_large, "a project can have {} connections; remove one first", kMaxConnections);
}

json::value create(Call& call, Draft draft) {
  settle(call, draft.document);
  require_room(call);
  if (!draft.document["app"]) return insert_plainly(call, std::move(draft));
  return try_login_then(call, draft.document, [draft](Call& next, const json::value& found) {
    apps().find(next, draft.document["app"].text());
    require_room(next);
    auto created = with_check(next, draft.document, found, insert_plainly(next, draft));
    check_tool_classes(next.tx.db, draft.document);
    return created;
  });
}

json::value update(Call& call, const Document& before, Draft draft) {
  settle(call, draft.document);
  require_same(before, draft.document, {"app"});
  const bool has_moved = differs(before, draft.document, "settings");
  // A class may outlast its tool, and is judged only when it is given.
  const auto check_classes = [before, after = draft.document](Call& step) {
    if (is_mcp_server(after) && differs(before, after, "classes")) check_tool_classes(step.tx.db, after);
  };
  if (!before["app"] || (!has_moved && !differs(before, draft.document, "secret_id"))) {
    check_classes(call);
    return save_plainly(call, before, std::move(draft));
  }
  return try_login_then(call, draft.document, [before, draft, check_classes](Call& next, const json::value& found) {
    require_unchanged_since(next, before);
    auto saved = with_check(next, draft.document, found, save_plainly(next, before, draft));
    check_classes(next);
    return saved;
  });
}

// What the service said of itself, and of a failure, is outside text.
Document reveal(const Call& call, Document connection) {
  if (connection["app"] && call.caller.is_person() && !call.caller.approval) {
    const auto standing = standing_of(call.tx.db, ConnectionId(connection.id));
    connection.set("account", text_or_null(standing.account));
    connection.set("last_error", text_or_null(standing.last_error));
  }
  return with_shown_secret(call, std::move(connection));
}

struct CheckConnection {
  static constexpr OpInfo info{
      "karsa/connection/check", Access::people, Mode::write, Base::project,
      "Log in with a connection now. Gives the connection, with the `account` that was found. An MCP server's tools "
      "are pinned anew, and `tools` names those `added`, `changed` and `removed`."};
  Param<std::string> id{"A connection with an `app`."};

  json::value run(Call& call) const {
    const auto connection = connections().find(call, *id);
    if (!connection["app"])
      fail(Reason::invalid, "{} is an HTTP API, which has no login to check; try karsa/http/request",
           connection.slug());
    begin_use(call, connection);
    return try_login_then(call, connection, [connection](Call& next, const json::value& found) {
      require_unchanged_since(next, connection);
      auto result = with_check(next, connection, found, json::object{});
      merge_patch(result.as_object(), to_json(reveal(next, connection)).as_object());
      return result;
    });
  }
};
BOOST_DESCRIBE_STRUCT(CheckConnection, (), (id))

}  // namespace

const Collection& connections() {
  static const Collection collection{
      .name = "connection",
      .id_prefix = "conn",
      .help =
          "An account that a connector app serves, which is stored only if its login works; or an HTTP API for "
          "karsa/http/request.",
      .writers = Access::people,
      .fields =
          {{.name = "_slug", .help = "Its name.", .required = true},
           {.name = "app", .help = "The connector app that serves it."},
           {.name = "kind", .help = "Of that app's connector.", .stamped = true, .choices = names_of<ConnectorKind>()},
           {.name = "settings", .type = JsonType::object, .help = "Those that the app's connector declares."},
           {.name = "account", .help = "Whose login it is, as the service said. For people only.", .stamped = true},
           {.name = "last_error", .help = "Why it gets no news at present. For people only.", .stamped = true},
           {.name = "base_url", .help = "Of an HTTP API. Requests stay below it."},
           {.name = "secret_id", .help = "One of the caller's secrets."},
           {.name = "header",
            .help = "Where the secret goes: a header's name, or a line with `{secret}` in it. `Authorization: "
                    "Bearer {secret}` by default."},
           {.name = "user_id", .help = "The one agent that may use it; every member by default."},
           {.name = "user_ids",
            .type = JsonType::array,
            .help = "In place of `user_id`: the agents that may use it.",
            .inner = {{}}},
           {.name = "classes",
            .type = JsonType::array,
            .help = "Of an HTTP API, raises the class of some requests: GET and HEAD are `read`, DELETE is "
                    "`destroy`, and the rest are `send`. Of an MCP server, sets the class of some tools; the rest are "
                    "`send`.",
            .inner = {{.type = JsonType::object,
                       .inner = {{.name = "tool", .help = "The name of an MCP server's tool."},
                                 {.name = "path", .help = "The start of an API's path."},
                                 {.name = "method", .help = "By default, all but GET and HEAD."},
                                 {.name = "class",
                                  .help = "Their class.",
                                  .required = true,
                                  .choices = names_of<ActionClass>()}}}}}},
      .create = create,
      .update = update,
      .remove = delete_plainly,
      .reveal = reveal};
  return collection;
}

void declare_connection_ops(Registry& registry) {
  declare_collection(registry, connections());
  registry.add<CheckConnection>();
  declare_http_ops(registry);
  declare_tool_ops(registry);
}

bool is_open_to(const Document& connection, const UserId& user, const std::vector<UserId>& authors) {
  if ((!connection["user_id"] && !connection["user_ids"]) || user == connection.creator()) return true;
  const auto is_named = [named = users_of(connection)](const UserId& one) {
    return std::ranges::contains(named, one.str());
  };
  return is_named(user) && std::ranges::all_of(authors, is_named);
}

void require_use(const Call& call, const Document& connection) {
  if (is_open_to(connection, call.caller.user, call.tx.cause.authors)) return;
  auto handles = users_of(connection);
  if (handles.empty()) fail(Reason::forbidden, "{} is for no agent at present", connection.slug());
  for (auto& handle : handles) handle = handle_of(call.tx.db, handle);
  fail(Reason::forbidden, "{} is for {} alone, and not for work that other agents hand {}", connection.slug(),
       fmt::join(handles, ", "), handles.size() == 1 ? "it" : "them");
}

void begin_use(Call& call, const Document& connection) {
  require_use(call, connection);
  if (!connection["secret_id"]) return;
  if (!find_document(call.tx.db, connection["secret_id"].text()))
    fail(Reason::not_found,
         "the secret of {0} has been deleted; a person gives it another with `karsa connection update {0} --secret ID`",
         connection.slug());
  append_audit(call.tx, call.project, call.caller.user, call.caller.run,
               {.kind = AuditKind::key, .action = connection["secret_id"].string(), .detail = connection.slug()});
}

void drop_from_connections(Transaction& tx, const Document& agent) {
  for (auto& connection : list_documents(tx.db, {in_collection(agent.project, "connection")})) {
    auto others = connection["user_ids"].strings();
    if (std::erase(others, agent.id) == 0) continue;
    connection.frontmatter["user_ids"] = json::array(others.begin(), others.end());
    save_document(tx, connection);
  }
}

void drop_persons_connections(Transaction& tx, const ProjectId& project, const UserId& person) {
  for (const auto& connection : list_documents(tx.db, {in_collection(project, "connection")})) {
    const auto secret = find_document(tx.db, connection["secret_id"].text());
    if (secret && (*secret)["_ownerId"] == person.str()) delete_document(tx, connection);
  }
}

void require_no_connections(Database& db, const Document& app) {
  if (const auto one = first_document(db, in_collection(app.project, "connection").also(field_is("app", app.id))))
    fail(Reason::conflict, "{0} still has the connection {1}; remove it with `karsa connection remove {1}`", app.slug(),
         one->slug());
}

}  // namespace karsa
