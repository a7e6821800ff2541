#include "features/apps/picks.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/apps/apps.hpp"
#include "features/runs/queue.hpp"
#include "features/secrets/secrets.hpp"

namespace karsa {
namespace {

struct SetKey {
  static constexpr OpInfo info{
      "karsa/app/set-key", Access::members, Mode::write, Base::project,
      "Pick the secret for a key that an app asks for. The result's `note` says who gets its value. An agent "
      "can pick only a secret of its own, for itself."};
  Param<std::string> id{"The app."};
  Param<std::string> env{"The variable that the app asks for, such as ANTHROPIC_API_KEY."};
  Param<std::string> secret{"One of the caller's secrets, or of their agents'."};
  OptionalParam<std::string> user{"Pick the model's key for this agent alone."};

  json::value run(Call& call) const {
    auto app = apps().find(call, *id);
    const auto& manifest = manifest_of(call, app);
    require_asked_for(app, manifest);
    const bool is_for_model = *env == manifest.key_variable;
    const auto holder = *user ? find_agent(call, **user).id : std::string(kEveryAgent);
    if (*user && !is_for_model)
      fail(Reason::invalid, "{} is for the app's fns, and not for one agent; leave `user` out", *env);
    if (!call.caller.is_person() && holder != call.caller.user.str())
      fail(Reason::forbidden, "an agent picks a key only for itself; give your own id as `user`");
    require_own_work(call);
    call.tx.db.execute("INSERT OR REPLACE INTO pick VALUES (?, ?, ?, ?)",
                       {app.id, is_for_model ? "" : *env, holder, secrets().find(call, *secret).id});
    save_document(call.tx, app);
    start_waiting_work(call.tx);
    auto result = to_json(with_picks(call, app));
    result.as_object()["note"] = note_for(app, manifest, is_for_model);
    return result;
  }

  void require_asked_for(const Document& app, const Manifest& manifest) const {
    if (manifest["keys"][*env]) return;
    std::vector<std::string_view> wanted;
    for (const auto& [variable, key] : manifest["keys"].object()) wanted.emplace_back(variable);
    if (wanted.empty()) fail(Reason::invalid, "{} takes no key", app.slug());
    fail(Reason::invalid, "{} asks for {}, not {}", app.slug(), fmt::join(wanted, " and "), excerpt(*env, 30));
  }

  std::string note_for(const Document& app, const Manifest& manifest, bool is_for_model) const {
    if (is_for_model) return "The model proxy adds the key to requests; it never enters a sandbox.";
    std::vector<std::string_view> names;
    for (const auto& [name, fn] : manifest["fns"].object()) names.emplace_back(name);
    return fmt::format(
        "The fns of {} ({}) get this secret's value, as {}. Their code can read it, and send it to any host that they "
        "can reach.",
        app.slug(), fmt::join(names, ", "), *env);
  }
};
BOOST_DESCRIBE_STRUCT(SetKey, (), (id, env, secret, user))

}  // namespace

void declare_pick_ops(Registry& registry) { registry.add<SetKey>(); }

SecretId pick_of(Database& db, const Document& app, std::string_view variable, std::string_view holder) {
  auto rows =
      db.query("SELECT secret FROM pick WHERE app = ? AND variable = ? AND holder = ?", {app.id, variable, holder});
  return rows.next() ? SecretId(rows.text(0)) : SecretId();
}

SecretId key_for(Database& db, const Document& app, const Document& agent) {
  auto holders = agent["_authors"].strings();
  holders.insert(holders.begin(), agent.id);
  for (const auto& holder : holders) {
    if (auto own = pick_of(db, app, "", holder)) return own;
  }
  return pick_of(db, app, "");
}

json::value shown_pick(const Call& call, const SecretId& secret) {
  return secret ? json::value(shown_secret(call, secret.str())) : json::value();
}

Document with_picks(const Call& call, Document app) {
  json::object keys;
  for (auto rows = call.tx.db.query("SELECT holder, secret FROM pick WHERE app = ? AND variable = ''", {app.id});
       rows.next();)
    keys[rows.text(0)] = shown_pick(call, SecretId(rows.text(1)));
  app.frontmatter["keys"] = std::move(keys);
  return app;
}

void copy_picks(Call& call, const Document& original, const Document& copy) {
  call.tx.db.execute("INSERT INTO pick SELECT ?, variable, holder, secret FROM pick WHERE app = ? AND holder = ?",
                     {copy.id, original.id, kEveryAgent});
  drop_picks_of_others(call, copy);
}

void drop_picks_of_others(Call& call, const Document& app) {
  for (const auto& secret : call.tx.db.strings("SELECT DISTINCT secret FROM pick WHERE app = ?", {app.id})) {
    if (!can_use_secret(call, secret))
      call.tx.db.execute("DELETE FROM pick WHERE app = ? AND secret = ?", {app.id, secret});
  }
}

void drop_model_picks(Transaction& tx, const Document& app) {
  tx.db.execute("DELETE FROM pick WHERE app = ? AND variable = ''", {app.id});
}

void drop_persons_picks(Transaction& tx, const ProjectId& project, const UserId& person) {
  tx.db.execute(
      "DELETE FROM pick WHERE app IN (SELECT id FROM document WHERE project = ? AND collection = 'app')"
      " AND (SELECT frontmatter ->> '$._ownerId' FROM document WHERE id = secret) = ?",
      {project, person});
}

}  // namespace karsa
