#include "features/agents/memory.hpp"

#include "base/enums.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/reach.hpp"
#include "features/approvals/approvals.hpp"

namespace karsa {
namespace {

BOOST_DEFINE_ENUM_CLASS(MemoryStatus, active, held)

constexpr size_t kMaxMemoryBytes = 500;
constexpr int64_t kMaxMemories = 100;

Condition of_agent(const Document& agent) {
  return in_collection(agent.project, "memory").also(field_is("user_id", agent.id));
}

json::value create(Call& call, Draft draft) {
  auto& memory = draft.document;
  if (call.caller.is_person() && !memory["user_id"]) fail(Reason::invalid, "say whose memory it is, in `user_id`");
  const auto agent = find_agent(call, memory["user_id"] ? memory["user_id"].text() : call.caller.user.str());
  if (!call.caller.is_person() && agent.id != call.caller.user.str())
    fail(Reason::forbidden, "an agent adds only to its own memory");
  memory.body = one_line(trim(without_bom(memory.body)), SIZE_MAX);
  if (memory.body.empty()) fail(Reason::invalid, "the memory is empty; its text goes in `body`");
  if (memory.body.size() > kMaxMemoryBytes)
    fail(Reason::too_large, "a memory is a short fact of at most {} bytes; keep longer notes in a file",
         kMaxMemoryBytes);
  if (count_documents(call.tx.db, of_agent(agent)) >= kMaxMemories)
    fail(Reason::too_large, "an agent has at most {} memories; delete some first", kMaxMemories);

  // It would steer later runs, which have rights that this one's sources lack.
  auto makers = Cause{.authors = call.tx.cause.authors};
  std::erase_if(makers.authors, [&](const UserId& author) {
    return std::ranges::contains(agent["_authors"].items(), json::value(author.str()));
  });
  const bool is_held = call.tx.cause.outside || parties_of(call.tx.db, agent, makers).size() > 1;
  memory.frontmatter["user_id"] = agent.id;
  memory.frontmatter["status"] = name_of(is_held ? MemoryStatus::held : MemoryStatus::active);
  if (is_held) {
    memory.frontmatter["approval_id"] = raise_card(call.tx, get_document(call.tx.db, call.caller.run.str()),
                                                   {.kind = ApprovalKind::memory,
                                                    .params = {{"id", memory.id}},
                                                    .wish = "wants to remember this from now on",
                                                    .details = set_off(memory.body)})
                                            .id;
  }
  return insert_plainly(call, std::move(draft));
}

json::value remove(Call& call, const Document& memory) {
  require_creator_or_person(call, memory);
  if (call.tx.cause.outside && memory["status"] == name_of(MemoryStatus::active))
    ask_for_consent("It would no longer remember this.");
  delete_document(call.tx, memory);
  withdraw_cards(call.tx, call.project, field_is("id", memory["approval_id"].text()));
  return to_json(memory);
}

const Collection& memories() {
  static const Collection collection{
      .name = "memory",
      .id_prefix = "mem",
      .help = "Its body is a fact of up to 500 bytes, which is put into every later wake of the agent.",
      .fields = {{.name = "user_id", .help = "The agent; the caller by default."},
                 {.name = "status",
                  .help =
                      "One written under the outside mark, or for another agent, is held until a person accepts it.",
                  .stamped = true,
                  .choices = names_of<MemoryStatus>()},
                 {.name = "approval_id", .help = "The card of a held one.", .stamped = true}},
      .visible =
          [](const Call& call) {
            auto all = in_collection(call.project, "memory");
            return call.caller.is_person() ? all : all.also(field_is("user_id", call.caller.user.str()));
          },
      .create = create,
      .remove = remove};
  return collection;
}

}  // namespace

void declare_memory_ops(Registry& registry) { declare_collection(registry, memories()); }

std::string memories_of(Database& db, const Document& agent) {
  std::string lines;
  for (const auto& memory : list_documents(db, {of_agent(agent)})) {
    if (memory["status"] == name_of(MemoryStatus::active)) lines += fmt::format("- {} ({})\n", memory.body, memory.id);
  }
  return lines;
}

void decide_memory(Transaction& tx, std::string_view id, bool accepted) {
  auto memory = find_document(tx.db, id);
  if (!memory) return;
  if (!accepted) return delete_document(tx, *memory);
  memory->frontmatter["status"] = name_of(MemoryStatus::active);
  memory->set("_outside", nullptr);
  save_document(tx, *memory);
}

}  // namespace karsa
