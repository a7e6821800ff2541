#include "features/connections/connector.hpp"

#include "features/apps/apps.hpp"
#include "features/connections/connections.hpp"
#include "features/connections/settings.hpp"
#include "features/files/new_file.hpp"

namespace karsa {

Document find_connection(const Call& call, ConnectorKind kind, const std::optional<std::string>& name) {
  if (name) {
    auto named = connections().find(call, *name);
    if (named["kind"] != name_of(kind))
      fail(Reason::invalid, "{} is no {} connection; karsa/connection/list shows them", named.slug(), name_of(kind));
    return named;
  }
  auto found =
      list_documents(call.tx.db, {in_collection(call.project, "connection").also(field_is("kind", name_of(kind)))});
  const auto is_own = [&](const Document& one) { return one["user_id"] == call.caller.user.str(); };
  if (const bool has_own = std::ranges::any_of(found, is_own); !call.caller.is_person())
    std::erase_if(found,
                  [&](const Document& one) { return has_own ? !is_own(one) : !is_open_to(one, call.caller.user, {}); });
  if (found.empty())
    fail(Reason::not_found,
         "there is no {0} connection to use; a person adds one with `karsa connection add NAME --app {0}`",
         name_of(kind));
  if (found.size() > 1)
    fail(Reason::invalid, "there are several {} connections, such as {} and {}; name one as `connection`",
         name_of(kind), found[0].slug(), found[1].slug());
  return found.front();
}

ConnectorPlan plan_of(Database& db, const Catalog& catalog, const Document& connection) {
  const auto app = get_document(db, connection["app"].text());
  if (!app["enabled"].is_true())
    fail(Reason::unavailable, "{0} is disabled; a person enables it with `karsa app enable {0}`", app.slug());
  return {.kind = enum_named<ConnectorKind>(connection["kind"].text()).value(),
          .project = connection.project,
          .app = app.id,
          .key = connection.id,
          .source = fmt::format("the {} connection {}", connection["kind"].text(), connection.slug()),
          .settings = connection["settings"].object(),
          .secret = SecretId(connection["secret_id"].text()),
          .network = network_for(manifest_of(db, catalog, app)["connector"], connection["settings"])};
}

ConnectorPlan plan_for_use(Call& call, const Document& connection) {
  begin_use(call, connection);
  return plan_of(call.tx.db, call.services.catalog, connection);
}

json::value ask_connector(Call& call, const Document& connection, ConnectorCall question,
                          std::function<json::value(Call&, const json::value&)> finish) {
  call.is_unrepeatable = question.acts;
  return call.then([&connectors = call.services.connectors, plan = plan_for_use(call, connection),
                    question = std::move(question), finish = std::move(finish)]() -> Call::Step {
    return [result = connectors.ask(plan, question), source = plan.source, finish](Call& next) {
      next.outside_source = source;
      return finish ? finish(next, result) : result;
    };
  });
}

Completion ask_to_complete(Call& call, const Document& connection, ConnectorCall question) {
  auto plan = plan_for_use(call, connection);
  call.outside_source = plan.source;
  return [&connectors = call.services.connectors, plan = std::move(plan), question = std::move(question),
          name = connection.slug()] {
    auto params = JsonView(connectors.ask(plan, question)).object();
    params["connection"] = name;
    return params;
  };
}

Call::Step save_outside_file(const fs::path& folder, std::string name, std::string_view bytes, std::string source) {
  const auto stored = std::make_shared<NewFile>(folder);
  stored->append(bytes);
  stored->sync();
  return [stored, name = std::move(name), size = std::ssize(bytes), source = std::move(source)](Call& next) {
    Document file{stored->id(), next.project, "file", {{"name", name}, {"size", size}}};
    stamp_cause(next.tx.cause, file);
    stamp_cause({.outside = true}, file);
    next.outside_source = source;
    next.before_reply([stored] { stored->keep(); });
    return insert_plainly(next, {std::move(file), {}});
  };
}

}  // namespace karsa
