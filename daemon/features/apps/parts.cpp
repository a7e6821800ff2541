#include "features/apps/parts.hpp"

#include "base/digest.hpp"
#include "features/automation/fns.hpp"
#include "features/automation/subscribers.hpp"
#include "features/ops.hpp"

namespace karsa {
namespace {

using Sequel = std::function<json::value(Call&, json::value result)>;

json::value after(Call& call, const Call::Step& step, const Sequel& sequel) {
  auto result = step(call);
  if (!call.effect) return sequel(call, std::move(result));
  return call.then([effect = std::exchange(call.effect, nullptr), sequel]() -> Call::Step {
    return [next_step = effect(), sequel](Call& next) { return after(next, next_step, sequel); };
  });
}

// A refusal names the part of the manifest that it is about.
json::value run_op(Call& call, std::string_view op, const json::object& params) try {
  const auto& declared = all_ops().find(fmt::format("karsa/{}", op));
  check_members(declared.params, params, "param");
  return declared.run(call, params);
} catch (const Error& error) {
  fail(error.reason(), "in the app's `{}s`: {}", op.substr(0, op.find('/')), error.what());
}

std::vector<Document> parts_of(Database& db, const Document& app, std::string_view collection) {
  return list_documents(db, {in_collection(app.project, collection).also(field_is("_app", app.id))});
}

std::optional<Document> part_called(Database& db, const Document& app, std::string_view collection,
                                    std::string_view part) {
  return first_document(
      db, in_collection(app.project, collection).also(field_is("_app", app.id)).also(field_is("_part", part)));
}

void claim(Transaction& tx, std::string_view id, const Document& app, std::string_view part) {
  auto made = get_document(tx.db, id);
  merge_patch(made.frontmatter, {{"_app", app.id}, {"_part", part}});
  save_document(tx, made);
}

// An unchanged subscriber keeps its backlog through an upgrade.
std::string part_name(JsonView subscriber) { return sha256(canonical_json(subscriber.value())).substr(0, 12); }

Call::Step step_to_make_fn(const Document& app, const std::string& name, json::object params) {
  params.erase("file");
  params.emplace("permissions", json::object{});
  return [app, name, params](Call& call) {
    const auto existing = part_called(call.tx.db, app, "fn", name);
    auto given = params;
    given[existing ? "id" : "slug"] = existing ? existing->id : fmt::format("{}-{}", app.slug(), name);
    return after(
        call, [&](Call& now) { return run_op(now, existing ? "fn/update" : "fn/create", given); },
        [app, name](Call& next, json::value made) {
          claim(next.tx, JsonView(made)["fn_id"].text(), app, name);
          return made;
        });
  };
}

json::value set_run_mode(Call& call, const std::string& subscriber, RunMode mode) {
  return run_op(call, "subscriber/update", {{"id", subscriber}, {"patch", json::object{{"run_mode", name_of(mode)}}}});
}

}  // namespace

json::value in_order(Call& call, Steps steps, Call::Step last) {
  if (steps.empty()) return last(call);
  return after(call, steps.front(),
               [rest = Steps(steps.begin() + 1, steps.end()), last = std::move(last)](
                   Call& next, const json::value& /*result*/) { return in_order(next, rest, last); });
}

Steps steps_to_make_parts(const Document& app, const Manifest& manifest) {
  Steps steps;
  for (const auto& fields : manifest["collections"].items()) {
    steps.emplace_back([fields](Call& call) {
      const bool exists =
          resolve_document(call.tx.db, in_collection(call.project, "collection"), JsonView(fields)["slug"].text())
              .has_value();
      return exists ? json::value() : run_op(call, "collection/create", {{"frontmatter", fields}});
    });
  }
  for (const auto& [name, fn] : manifest["fns"].object()) steps.push_back(step_to_make_fn(app, name, fn.as_object()));
  return steps;
}

Steps steps_to_subscribe(const Document& app, const Manifest& manifest) {
  Steps steps;
  for (const auto& declared : manifest["subscribers"].items()) {
    steps.emplace_back([app, declared](Call& call) {
      const auto name = part_name(declared);
      if (const auto existing = part_called(call.tx.db, app, "subscriber", name))
        return set_run_mode(call, existing->id, RunMode::running);
      auto fields = declared;
      fields.at("fn") = part_called(call.tx.db, app, "fn", JsonView(declared)["fn"].text()).value().id;
      auto made = run_op(call, "subscriber/create", {{"frontmatter", fields}});
      claim(call.tx, JsonView(made)["id"].text(), app, name);
      return made;
    });
  }
  return steps;
}

Steps steps_to_pause(const Call& call, const Document& app) {
  Steps steps;
  for (const auto& subscriber : parts_of(call.tx.db, app, "subscriber"))
    steps.emplace_back([id = subscriber.id](Call& now) { return set_run_mode(now, id, RunMode::paused); });
  return steps;
}

void delete_parts(Transaction& tx, const Document& app, const Manifest* kept) {
  for (const auto& subscriber : parts_of(tx.db, app, "subscriber")) {
    if (kept == nullptr ||
        !std::ranges::contains((*kept)["subscribers"].items(), subscriber["_part"].text(), part_name))
      delete_subscriber(tx, subscriber);
  }
  for (const auto& fn : parts_of(tx.db, app, "fn")) {
    if (kept == nullptr || !(*kept)["fns"][fn["_part"].text()]) delete_fn(tx, fn);
  }
}

}  // namespace karsa
