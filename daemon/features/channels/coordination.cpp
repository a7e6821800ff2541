#include "features/channels/coordination.hpp"

#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/channels/posts.hpp"
#include "features/ops.hpp"
#include "features/teams/supervision.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxSubjectBytes = 200;
constexpr int64_t kMaxClaims = 1000;
constexpr int64_t kNotesShown = 20;

struct Claim {
  UserId holder;
  std::string name;
  Time since;
};

std::optional<Claim> claim_on(Database& db, const ChatId& chat, std::string_view subject) {
  auto row = db.query(
      "SELECT user, name, since FROM claim JOIN channel_member USING (chat, user) WHERE chat = ? AND subject = ?",
      {chat, subject});
  return row.next() ? std::optional(Claim{UserId(row.text(0)), row.string(1), row.time(2)}) : std::nullopt;
}

[[noreturn]] void refuse_as_held(const Claim& claim, std::string_view more) {
  throw Error(Reason::claim_held,
              fmt::format("@{} has held that claim since {}{}", claim.name, to_timestamp(claim.since), more),
              {{"holder", claim.name}, {"since", to_timestamp(claim.since)}});
}

std::string name_in(Database& db, const ChatId& chat, const UserId& user) {
  const auto member = find_member(db, chat, user);
  return member ? member->name : "someone who has left";
}

struct PostEvent {
  static constexpr OpInfo info{"karsa/channel/event", Access::members, Mode::write, Base::server,
                               "Post a coordination event. Only a handoff wakes anyone. Gives `{id, channel, kind}`."};
  OptionalParam<std::string> channel{kChannelHelp};
  Param<std::string> kind{"handoff, handoff_ack, verdict, claim, release or note."};
  OptionalParam<std::string> text{"Up to 8,000 characters; needed for a handoff and a note."};
  OptionalParam<std::string> to{"Of a handoff: the member who is offered the work."};
  OptionalParam<std::string> subject{"Of a claim or a release: one line, such as a path or a ticket."};
  OptionalParam<std::string> reply_to{
      "Of a handoff_ack, the handoff, if several are open. Of a verdict, what it judges."};
  OptionalParam<std::string> outcome{
      "Of a handoff_ack: accept, the default, or decline. Of a verdict: approve or changes."};

  json::value run(Call& call) const {
    const auto me = place_of(call, *channel);
    call.project = open_chat_of(call.tx.db, me).project;
    switch (enum_named<MessageKind>(*kind).value_or(MessageKind::text)) {
      case MessageKind::handoff: return hand_off(call, me);
      case MessageKind::handoff_ack: return acknowledge(call, me);
      case MessageKind::verdict: return judge(call, me);
      case MessageKind::claim: return claim(call, me);
      case MessageKind::release: return release(call, me);
      case MessageKind::note: return post(call, me, MessageKind::note, channel_text(call, text->value_or("")));
      default: fail(Reason::invalid, "`kind` is handoff, handoff_ack, verdict, claim, release or note");
    }
  }

  json::value post(Call& call, const Member& me, MessageKind posted, std::string words) const {
    auto message = draft_post(call, me, posted, std::move(words), *reply_to);
    insert_document(call.tx, message, me.user);
    return as_posted(call.tx.db, message);
  }

  std::string with_text(const Call& call, const std::string& opening) const {
    return trim(text->value_or("")).empty() ? opening : opening + " " + channel_text(call, **text);
  }

  json::value hand_off(Call& call, const Member& me) const {
    if (!*to) fail(Reason::invalid, "say whom it is for, in `to`");
    const auto taker = member_called(call, get_document(call.tx.db, me.chat.str()), **to);
    if (taker.user == me.user || taker.is_pending) fail(Reason::invalid, "a handoff goes to another member");
    const auto draft = draft_post(call, me, MessageKind::handoff, channel_text(call, text->value_or("")), *reply_to);
    const auto user = get_document(call.tx.db, taker.user.str());
    const Recipients recipient{call.project, {user}, WorkspaceId(user["workspace_id"].text()), me.chat};
    supervise(call, recipient, draft.body);
    const auto sent = send_letter(call.tx, sender_of(call), recipient,
                                  {.kind = MessageKind::handoff,
                                   .text = draft.body,
                                   .fields = draft.frontmatter,
                                   .is_silent = taker.mode == Listening::mute});
    return as_posted(call.tx.db, sent);
  }

  json::value acknowledge(Call& call, const Member& me) const {
    if (!is_one_of(outcome->value_or("accept"), {"accept", "decline"}))
      fail(Reason::invalid, "`outcome` is accept or decline");
    auto open = debts_of(call.tx.db, call.project, me.user);
    std::erase_if(open, [&](const Debt& debt) {
      return kind_of(debt.message) != MessageKind::handoff || debt.message["chat_id"] != me.chat.str() ||
             debt.message.id != reply_to->value_or(debt.message.id);
    });
    if (open.size() != 1)
      fail(open.empty() ? Reason::not_found : Reason::conflict,
           "{} handoffs to you fit; name an open one in `reply_to`", open.size());
    const bool accepts = *outcome != "decline";
    // One of the project's own takes the work on as a task.
    if (me.kind != MemberKind::guest && accepts)
      return all_ops().find("karsa/agent/accept").run(call, {{"id", open.front().message.id}});
    return settle(call, me, open.front(), MessageKind::handoff_ack,
                  with_text(call, accepts ? "Accepted." : "Declined."));
  }

  json::value judge(Call& call, const Member& me) const {
    if (!is_one_of(outcome->value_or(""), {"approve", "changes"}))
      fail(Reason::invalid, "a verdict's `outcome` is approve or changes");
    const auto words = with_text(call, *outcome == "approve" ? "Approved." : "Changes are needed.");
    const auto judged = find_document(call.tx.db, reply_to->value_or(""));
    const auto debt =
        judged && kind_of(*judged) == MessageKind::review ? find_debt(call.tx.db, me.user, *judged) : std::nullopt;
    return debt ? settle(call, me, *debt, MessageKind::verdict, words) : post(call, me, MessageKind::verdict, words);
  }

  static json::value settle(Call& call, const Member& me, const Debt& debt, MessageKind posted,
                            const std::string& words) {
    auto message = draft_post(call, me, posted, words);
    message.frontmatter["reply_to"] = debt.message.id;
    insert_document(call.tx, message, me.user);
    settle_quietly(call.tx, debt, message);
    return as_posted(call.tx.db, message);
  }

  std::string subject_given(const Call& call) const {
    auto line = one_line(trim(subject->value_or("")), SIZE_MAX);
    if (line.empty() || line.size() > kMaxSubjectBytes)
      fail(Reason::invalid, "`subject` has 1 to {} bytes", kMaxSubjectBytes);
    return channel_text(call, line);
  }

  json::value claim(Call& call, const Member& me) const {
    auto& db = call.tx.db;
    const auto wanted = subject_given(call);
    if (const auto held = claim_on(db, me.chat, wanted); held && held->holder != me.user) refuse_as_held(*held, "");
    if (db.integer("SELECT count(*) FROM claim WHERE chat = ?", {me.chat}) >= kMaxClaims)
      fail(Reason::too_large, "a channel has at most {} claims; release some", kMaxClaims);
    db.execute("INSERT OR IGNORE INTO claim VALUES (?, ?, ?, ?, ?)",
               {me.chat, wanted, me.user, call.tx.cause.outside, call.tx.now});
    return post(call, me, MessageKind::claim, with_text(call, fmt::format("Claims {}.", wanted)));
  }

  json::value release(Call& call, const Member& me) const {
    const auto wanted = subject_given(call);
    const auto held = claim_on(call.tx.db, me.chat, wanted);
    if (!held) fail(Reason::not_found, "nobody holds that claim");
    if (held->holder != me.user && me.user != get_document(call.tx.db, call.project.str()).creator())
      refuse_as_held(*held, ", and only they or the owner can release it");
    call.tx.db.execute("DELETE FROM claim WHERE chat = ? AND subject = ?", {me.chat, wanted});
    return post(call, me, MessageKind::release, with_text(call, fmt::format("Releases {}.", wanted)));
  }
};
BOOST_DESCRIBE_STRUCT(PostEvent, (), (channel, kind, text, to, subject, reply_to, outcome))

}  // namespace

void declare_coordination_ops(Registry& registry) { registry.add<PostEvent>(); }

json::object state_of(Call& call, const std::vector<Member>& places) {
  auto& db = call.tx.db;
  json::array handoffs, claims, notes, authors;
  for (const auto& place : places) {
    const auto channel = channel_name(get_document(db, place.chat.str()));
    const auto in_brief = [&](const std::string& id) -> json::object {
      const auto message = get_document(db, id);
      const auto to = message["to"].strings();
      std::ranges::copy(message["_authors"].items(), std::back_inserter(authors));
      return {{"id", id},
              {"channel", channel},
              {"from", name_in(db, place.chat, message.creator())},
              {"to", text_or_null(to.empty() ? "" : name_in(db, place.chat, UserId(to.front())))},
              {"text", message.body},
              {"at", message["_created_at"].value()},
              {"_outside", message["_outside"].is_true()}};
    };
    for (const auto& id :
         db.strings("SELECT message FROM channel_post AS post WHERE chat = ? AND kind = 'handoff' AND seq >= ? AND "
                    "EXISTS (SELECT 1 FROM mail WHERE mail.message = post.message AND owed) ORDER BY seq",
                    {place.chat, place.first_post}))
      handoffs.emplace_back(in_brief(id));
    for (const auto& id : db.strings(
             "SELECT message FROM channel_post WHERE chat = ? AND kind = 'note' AND seq >= ? ORDER BY seq DESC LIMIT ?",
             {place.chat, place.first_post, kNotesShown}))
      notes.emplace_back(in_brief(id));
    for (auto row = db.query("SELECT subject, name, since, outside, kind, user FROM claim JOIN channel_member "
                             "USING (chat, user) WHERE chat = ? ORDER BY since",
                             {place.chat});
         row.next();) {
      if (row.text(4) != name_of(MemberKind::person)) authors.emplace_back(row.text(5));
      claims.push_back(json::object{{"channel", channel},
                                    {"subject", row.text(0)},
                                    {"holder", row.text(1)},
                                    {"since", to_timestamp(row.time(2))},
                                    {"_outside", row.integer(3) != 0}});
    }
  }
  for (const auto* part : {&handoffs, &claims, &notes}) note_outside_items(call, *part);
  json::object state{{"handoffs", handoffs}, {"claims", claims}, {"notes", notes}};
  if (call.caller.is_agent()) state["_authors"] = std::move(authors);
  return state;
}

void drop_handoffs_to(Transaction& tx, const Member& member) {
  for (const auto& debt : debts_of(tx.db, get_document(tx.db, member.chat.str()).project, member.user)) {
    if (debt.message["chat_id"] != member.chat.str()) continue;
    auto notice = blank_message(debt.message.project, member.chat, MessageKind::handoff_ack,
                                fmt::format("Not answered: @{} has left.", member.name));
    notice.frontmatter["reply_to"] = debt.message.id;
    insert_document(tx, notice, kKarsaItself);
    settle_quietly(tx, debt, notice);
  }
}

}  // namespace karsa
