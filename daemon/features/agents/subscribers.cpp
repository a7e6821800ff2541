#include "features/agents/subscribers.hpp"

#include "features/collections/collection.hpp"

namespace karsa {
namespace {

BOOST_DEFINE_ENUM_CLASS(Notify, chat, task)
BOOST_DEFINE_ENUM_CLASS(RunMode, running, paused)

const Collection& subscribers() {
  static const Collection collection{
      .name = "subscriber",
      .id_prefix = "sub",
      .help = "What wakes an agent. Karsa makes and removes an agent's two; a person can pause them.",
      .writers = Access::people,
      .fields =
          {{.name = "run_mode",
            .help = "A paused subscriber wakes nobody.",
            .required = true,
            .choices = names_of<RunMode>()},
           {.name = "user", .help = "The agent.", .stamped = true},
           {.name = "fn", .help = "The agent's runner.", .stamped = true},
           {.name = "notify", .help = "What it is woken for.", .stamped = true, .choices = names_of<Notify>()},
           {.name = "matches", .type = JsonType::array, .help = "The events, each `{type, attrs}`.", .stamped = true}},
      .update = save_plainly};
  return collection;
}

Condition of_agent(const Document& agent) {
  return in_collection(agent.project, "subscriber").also(field_is("user", agent.id));
}

std::optional<Document> find_subscriber(Database& db, const Document& agent, Notify notify) {
  return first_document(db, of_agent(agent).also(field_is("notify", name_of(notify))));
}

json::array matches_for(const Document& agent, Notify notify) {
  const auto match =
      notify == Notify::chat
          ? json::object{{"type", "karsa/message/created"}, {"attrs", json::object{{"to", "@" + agent.slug()}}}}
          : json::object{{"type", "karsa/task/ready"}, {"attrs", json::object{{"assignee_id", agent.id}}}};
  return json::array(1, match);
}

}  // namespace

void declare_subscriber_ops(Registry& registry) { declare_collection(registry, subscribers()); }

void align_subscribers(Transaction& tx, const Document& agent) {
  for (const auto notify : {Notify::chat, Notify::task}) {
    const auto existing = find_subscriber(tx.db, agent, notify);
    auto subscriber = existing.value_or(subscribers().blank(
        agent.project, {{"user", agent.id}, {"notify", name_of(notify)}, {"run_mode", name_of(RunMode::running)}}));
    subscriber.frontmatter["fn"] = agent["wake"].value();
    subscriber.frontmatter["matches"] = matches_for(agent, notify);
    if (!existing) {
      insert_document(tx, subscriber, agent.creator());
    } else if (subscriber.frontmatter != existing->frontmatter) {
      save_document(tx, subscriber);
    }
  }
}

void delete_subscribers(Transaction& tx, const Document& agent) {
  for (const auto& subscriber : list_documents(tx.db, {of_agent(agent)})) delete_document(tx, subscriber);
}

bool listens_to_chat(Database& db, const Document& agent) {
  const auto subscriber = find_subscriber(db, agent, Notify::chat);
  return subscriber && (*subscriber)["run_mode"] == name_of(RunMode::running);
}

}  // namespace karsa
