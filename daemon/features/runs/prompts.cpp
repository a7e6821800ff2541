#include "features/runs/prompts.hpp"

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include <set>

#include "base/outside_text.hpp"
#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/chat/messages.hpp"
#include "features/guards/images.hpp"
#include "features/guests/grants.hpp"
#include "features/runs/runs.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxEventBytes = size_t{64} * 1024;
constexpr size_t kMaxRecapBytes = size_t{48} * 1024;

std::string defused(std::string_view text) { return boost::ireplace_all_copy(std::string(text), "[karsa", "[ karsa"); }

std::string body_for(Database& db, const Document& document, const UserId& reader) {
  std::vector<std::string> others;
  for (const auto& author : document["_authors"].strings()) {
    if (author != reader.str()) others.push_back(handle_of(db, author));
  }
  const auto text =
      document["title"] ? fmt::format("{}\n\n{}", document["title"].text(), document.body) : document.body;
  // A subscriber's instructions are older than the event that marked them.
  const auto subscriber = find_document(db, document["_subscriber_id"].text());
  const bool is_outside =
      document["_outside"] && !(subscriber && !(*subscriber)["_outside"] && subscriber->body == document.body);
  if (others.empty() && !is_outside) return defused(trim(text));
  return "\n" +
         fenced(defused(text), (others.empty() ? "a run" : fmt::format("the agent {}", fmt::join(others, " or "))) +
                                   (is_outside && !is_grant(document.creator()) ? " that had read outside text" : ""));
}

std::string name_for_model(const Document& file) {
  const auto name = defused(json::serialize(file["name"].value()));
  return file["_authors"] || file["_outside"] ? "\n" + fenced(name, "whoever stored the file") : name;
}

std::string types_in(JsonView matches) {
  std::set<std::string_view> types;
  for (const JsonView match : matches.items()) types.insert(match["type"].text());
  return fmt::format("{}", fmt::join(types, " or "));
}

std::string attachments_of(Database& db, const Document& document) {
  std::string text;
  for (const auto& id : document["files"].strings()) {
    const auto file = find_document(db, id);
    text +=
        file ? fmt::format("\nAttached: {} ({} bytes). Read it with karsa/file/read or `karsa file get`. Its name: {}",
                           id, (*file)["size"].integer(), name_for_model(*file))
             : fmt::format("\nAttached, but since deleted: {}.", id);
  }
  text += images_in_words(document);
  if (document["_result"]) text += "\nIts result:\n" + fenced(document["_result"].text(), "the approved call");
  if (document["_heard"])
    text += fmt::format(
        "\nThe events that it waited for have come. List them with karsa/event/list, `after` {} and the `type` {}.",
        document["_heard"].integer() - 1, types_in(document["events"]));
  if (!document["_event"]) return text;
  const auto event = find_event(db, Cursor{document["_event"].integer()});
  if (!event) return text + "\nThe event that this was for has been pruned.";
  const auto whole = json::serialize(to_json(*event));
  return text +
         fmt::format("\nThe event{}:\n{}",
                     whole.size() > kMaxEventBytes ? ", cut short (karsa/event/list has all of it)" : "",
                     fenced(first_bytes(whole, kMaxEventBytes),
                            event->cause.outside ? "outside Karsa, such as a webhook" : "an event in this project"));
}

}  // namespace

std::string envelope(std::string_view sender, std::string_view id, std::string_view kind, std::string_view text) {
  return fmt::format("[karsa from={} id={} kind={}] {}", sender, id, kind, defused(text));
}

std::string sender_name(Database& db, const Document& message_or_task) {
  if (message_or_task["_from"]) return message_or_task["_from"].string();
  const auto id = message_or_task["_subscriber_id"].string();
  if (id.empty()) return handle_of(db, message_or_task.creator().str());
  const auto subscriber = find_document(db, id);
  return "sensor:" + (subscriber && (*subscriber)["_slug"] ? subscriber->slug() : id);
}

std::string karsas_note(std::string_view text) { return fmt::format("[karsa kind=note] {}", text); }

std::string message_for_model(Database& db, const Document& message, const UserId& reader) {
  if (message["kind"] == name_of(MessageKind::error))
    return karsas_note("The attempt before this one failed:\n" +
                       fenced(last_bytes(message.body, 8000), "that attempt"));
  if (message.creator() != kKarsaItself)
    return envelope(sender_name(db, message), message.id, is_mail(kind_of(message)) ? message["kind"].text() : "ask",
                    body_for(db, message, reader)) +
           attachments_of(db, message);
  const auto subscriber = find_document(db, message["_subscriber_id"].text());
  const auto instructions =
      subscriber && !subscriber->body.empty() ? " Its instructions: " + body_for(db, *subscriber, reader) : "";
  return (message["_subscriber_id"] ? envelope(sender_name(db, message), message.id, "ask", message.body)
                                    : karsas_note(defused(message.body))) +
         instructions + attachments_of(db, message);
}

std::string task_for_model(Database& db, const Document& task, const UserId& reader) {
  return fmt::format(
      "{}{}{}", envelope(sender_name(db, task), task.id, "task", body_for(db, task, reader)), attachments_of(db, task),
      task["check"] ? "\nWhen you have replied, Karsa runs the task's `check` to see whether it is done." : "");
}

std::string recap_for_model(Database& db, const Document& run, std::string_view why) {
  auto rows = db.query(
      "SELECT kind, text FROM transcript WHERE kind IN ('prompt', 'text', 'tool') AND run IN (SELECT id FROM document "
      "WHERE project = ? AND collection = 'run' AND frontmatter ->> '$.chat_id' = ?"
      " AND +(frontmatter ->> '$.user_id') = ?3 AND ifnull(frontmatter ->> '$.task_id', '') = ?4 AND frontmatter ->> "
      "'$._created_at' >= ?5 ORDER BY seq DESC LIMIT 20) ORDER BY seq DESC",
      {run.project, run["chat_id"].text(), run["user_id"].text(), run["task_id"].text(),
       to_timestamp(Time(Duration(db.integer("SELECT began_at FROM conversation WHERE agent = ? AND thread = ?",
                                             {run["user_id"].text(), thread_of(run)}))))});
  std::string recap;
  while (recap.size() < kMaxRecapBytes && rows.next())
    recap.insert(0,
                 fmt::format("{}: {}\n", rows.text(0), first_bytes(rows.text(1), rows.text(0) == "tool" ? 500 : 4000)));
  return recap.empty() ? ""
                       : karsas_note(fmt::format(
                             "{} Do not repeat what is done; read again what you need. Its record so far:\n", why)) +
                             fenced(recap, "your own transcript") + "\n\n";
}

}  // namespace karsa
