#include "features/automation/ingress.hpp"

#include "base/digest.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/automation/webhooks.hpp"
#include "features/secrets/secrets.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr int64_t kDefaultRate = 500;

const Collection& ingresses();

void settle(const Call& call, const Document& before, Document& ingress) {
  if (trim(ingress["display_name"].text()).empty())
    fail(Reason::invalid, "`display_name` is empty; say what it is for");
  if (ingress["rate_limit"].integer() < 0)
    fail(Reason::invalid, "`rate_limit` is requests a second, or 0 for no limit");
  if (static_cast<bool>(ingress["signature"]) != static_cast<bool>(ingress["secret_id"]))
    fail(Reason::invalid, "`signature` and `secret_id` go together");
  if (!ingress["secret_id"] || !differs(before, ingress, "secret_id")) return;
  if (!call.caller.is_person() || call.caller.approval)
    fail(Reason::forbidden, "only a person picks the secret for a signature check");
  ingress.frontmatter["secret_id"] = secrets().find(call, ingress["secret_id"].text()).id;
}

// The listener is opened first, so that no URL is given out that leads nowhere.
json::value give_url(Call& call, Document ingress, std::function<void(Call&, Document&)> write) {
  return call.then(
      [&listener = call.services.ingress, ingress = std::move(ingress), write = std::move(write)]() -> Call::Step {
        return [base = listener.open(), ingress, write](Call& next) {
          const auto secret = random_text(32);
          auto stored = ingress;
          stored.frontmatter["_secret_hash"] = sha256(secret);
          write(next, stored);
          next.is_confidential = true;
          return json::object{{"id", stored.id},
                              {"uuid", stored.slug()},
                              {"url", fmt::format("{}{}{}/{}", base, kHooksPath, stored.slug(), secret)}};
        };
      });
}

struct CreateIngress {
  static constexpr OpInfo info{"karsa/ingress/create", Access::consent, Mode::write, Base::server,
                               "Open a URL for webhooks. Gives `{id, uuid, url}`; the URL is shown this once."};
  Param<std::string> display_name{"What it is for."};
  OptionalParam<std::string> project{"The project; the base's by default."};
  OptionalParam<int64_t> rate_limit{"Requests a second; 500 by default, and 0 for no limit."};
  OptionalParam<std::string> signature{"Check the sender's signature: github, stripe or slack."};
  OptionalParam<std::string> secret_id{"The secret that it signs with."};

  json::value run(Call& call) const {
    const auto home = *project ? enter_project(call.tx.db, call.caller, **project) : call.project;
    if (!home || (call.caller.approval && home != call.project))
      fail(Reason::invalid, "say whose ingress it is, in `project`");
    const auto uuid = random_uuid();
    Document ingress{"ingress_" + uuid,
                     home,
                     "ingress",
                     {{"_slug", uuid},
                      {"uuid", uuid},
                      {"display_name", one_line(*display_name, 200)},
                      {"rate_limit", rate_limit->value_or(kDefaultRate)}}};
    merge_patch(ingress.frontmatter, {{"signature", text_or_null(to_lower(signature->value_or("")))},
                                      {"secret_id", text_or_null(secret_id->value_or(""))}});
    check_members(ingresses().fields, ingress.frontmatter, "param");
    settle(call, {}, ingress);
    return give_url(call, std::move(ingress),
                    [](Call& next, Document& stored) { insert_document(next.tx, stored, next.caller.user); });
  }
};
BOOST_DESCRIBE_STRUCT(CreateIngress, (), (display_name, project, rate_limit, signature, secret_id))

struct RotateIngress {
  static constexpr OpInfo info{"karsa/ingress/rotate", Access::people, Mode::write, Base::project,
                               "Give an ingress a new URL, and end the old one. Its uuid stays."};
  Param<std::string> id{"The ingress."};

  json::value run(Call& call) const {
    const auto before = ingresses().find(call, *id);
    return give_url(call, before, [before](Call& next, Document& stored) {
      require_unchanged_since(next, before);
      save_document(next.tx, stored);
    });
  }
};
BOOST_DESCRIBE_STRUCT(RotateIngress, (), (id))

const Collection& ingresses() {
  static const Collection collection{
      .name = "ingress",
      .id_prefix = "ingress",
      .help = "A URL for webhooks; karsa/ingress/create makes one.",
      .writers = Access::consent,
      .fields = {{.name = "display_name", .help = "What it is for.", .required = true},
                 {.name = "rate_limit",
                  .type = JsonType::integer,
                  .help = "Requests a second; 0 for no limit.",
                  .required = true},
                 {.name = "signature", .help = "Whose signature is checked.", .choices = names_of<Signature>()},
                 {.name = "secret_id", .help = "The secret that the sender signs with."},
                 {.name = "uuid", .help = "The `ingress_id` of its events.", .stamped = true},
                 {.name = "_slug", .help = "The same.", .stamped = true},
                 {.name = "_secret_hash", .help = "The SHA-256 of the secret in its URL.", .stamped = true}},
      .update =
          [](Call& call, const Document& before, Draft draft) {
            settle(call, before, draft.document);
            save_document(call.tx, draft.document);
            return to_json(with_shown_secret(call, draft.document));
          },
      .remove =
          [](Call& call, const Document& ingress) {
            delete_document(call.tx, ingress);
            return to_json(with_shown_secret(call, ingress));
          },
      .reveal = with_shown_secret};
  return collection;
}

}  // namespace

void declare_ingress_ops(Registry& registry) {
  declare_collection(registry, ingresses());
  registry.add<CreateIngress>();
  registry.add<RotateIngress>();
}

std::optional<Document> find_ingress(Database& db, std::string_view uuid) {
  return find_document(db, fmt::format("ingress_{}", uuid));
}

bool has_any_ingress(Database& db) {
  return db.integer("SELECT 1 FROM document WHERE id > 'ingress_' AND id < 'ingress~'") != 0;
}

}  // namespace karsa
