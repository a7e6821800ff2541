// Asking for a review of a workspace, and the comments that it brings.
#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/teams/addresses.hpp"
#include "features/teams/places.hpp"
#include "features/teams/supervision.hpp"
#include "features/teams/teams.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

BOOST_DEFINE_ENUM_CLASS(CommentStatus, open, resolved)

const Collection& comments() {
  static const Collection collection{
      .name = "review",
      .id_prefix = "review",
      .help = "A review comment; its body is the text. It stays open until it is resolved.",
      .fields = {{.name = "workspace_id", .help = "The workspace.", .stamped = true},
                 {.name = "commit", .help = "The workspace's commit when it was made.", .stamped = true},
                 {.name = "file", .help = "The file that it is about.", .stamped = true},
                 {.name = "line", .type = JsonType::integer, .help = "The line.", .stamped = true},
                 {.name = "status", .help = "Where it stands.", .stamped = true, .choices = names_of<CommentStatus>()},
                 {.name = "message_id", .help = "The message that told the author.", .stamped = true},
                 {.name = "resolved_by", .help = "Who resolved it.", .stamped = true},
                 {.name = "reply", .help = "What they said.", .stamped = true}}};
  return collection;
}

Document workspace_under_review(const Call& call, const WorkspaceId& id) {
  if (!id)
    fail(Reason::invalid,
         "say which workspace is under review, with `--workspace NAME`; `karsa workspace list` shows them");
  return get_document(call.tx.db, id.str());
}

// The caller's latest open request for this workspace or, without one, for any.
std::optional<Debt> request_to(const Call& call, const WorkspaceId& workspace) {
  auto debts = debts_of(call.tx.db, call.project, call.caller.user);
  std::erase_if(debts, [&](const Debt& debt) {
    return kind_of(debt.message) != MessageKind::review ||
           (workspace && debt.message["_workspace_id"] != workspace.str());
  });
  if (debts.empty()) return std::nullopt;
  if (std::ranges::any_of(
          debts, [&](const Debt& debt) { return differs(debt.message, debts.back().message, "_workspace_id"); }))
    fail(Reason::conflict, "you are asked to review several workspaces; say which, with `--workspace NAME`");
  return debts.back();
}

// Whoever last worked there, or else belongs there.
Recipients author_in(const Call& call, const Document& workspace) {
  const WorkspaceId place(workspace.id);
  auto agents = agents_in(call.tx.db, call.project, place);
  std::erase_if(agents, [&](const Document& agent) { return agent.id == call.caller.user.str(); });
  const auto workers = workspace["_workers"].strings();
  const auto lateness = [&](const Document& agent) {
    return std::find(workers.rbegin(), workers.rend(), agent.id) - workers.rbegin();
  };
  if (agents.empty()) return {call.project, {}, place};
  return {call.project, {*std::ranges::min_element(agents, {}, lateness)}, place};
}

struct RequestReview {
  static constexpr OpInfo info{"karsa/review/request", Access::members, Mode::write, Base::project,
                               "Ask for a review of a workspace. The comments and the verdict wake you."};
  Param<std::string> to{"An address, as for karsa/agent/send."};
  OptionalParam<std::string> focus{"What to look at most."};
  OptionalParam<std::string> workspace{"The caller's by default."};

  json::value run(Call& call) const {
    const auto subject = workspace_under_review(call, workspace_meant(call, *workspace));
    const auto reviewer = resolve_address(call, *to);
    return with_head_of(call, subject, [subject, reviewer, focus = *focus](Call& next, const std::string& commit) {
      const auto text = fmt::format(
          "Review the workspace {0}, at commit {1}.{2}\n`karsa peer diff {0}` shows the work. Comment with `karsa "
          "review add "
          "--workspace {0} --file PATH --line N TEXT`, and answer with your verdict.",
          subject.slug(), commit.substr(0, 12), focus ? "\nFocus: " + *focus : "");
      return send_supervised(
          next, reviewer,
          {.kind = MessageKind::review, .text = letter_text(text), .fields = {{"_workspace_id", subject.id}}});
    });
  }
};
BOOST_DESCRIBE_STRUCT(RequestReview, (), (to, focus, workspace))

struct AddComment {
  static constexpr OpInfo info{"karsa/review/add", Access::members, Mode::write, Base::project,
                               "Comment on a workspace's current commit. It wakes the author."};
  Param<std::string> text{"The comment."};
  OptionalParam<std::string> file{"A path in the workspace."};
  OptionalParam<int64_t> line{"A line of that file, from 1."};
  OptionalParam<std::string> workspace{"By default the one that the caller is asked to review, or else its own."};

  json::value run(Call& call) const {
    const auto asked = *workspace ? std::nullopt : request_to(call, {});
    const auto subject = workspace_under_review(
        call, asked ? WorkspaceId(asked->message["_workspace_id"].text()) : workspace_meant(call, *workspace));
    if (*line && (!*file || **line < 1)) fail(Reason::invalid, "`line` counts from 1, and needs a `file`");
    auto comment = comments().blank(
        call.project, {{"workspace_id", subject.id}, {"status", name_of(CommentStatus::open)}}, letter_text(*text));
    if (*file) comment.frontmatter["file"] = path_in(subject);
    if (*line) comment.frontmatter["line"] = **line;
    return with_head_of(call, subject, [subject, comment](Call& next, const std::string& commit) mutable {
      comment.frontmatter["commit"] = commit;
      comment.frontmatter["message_id"] = tell_author(next, get_document(next.tx.db, subject.id), comment).id;
      stamp_cause(next.tx.cause, comment);
      return insert_plainly(next, {comment, {}});
    });
  }

  std::string path_in(const Document& subject) const {
    auto path = fs::path(**file).lexically_normal();
    if (path.is_absolute()) path = path.lexically_relative("/workspace/" + subject.slug());
    if (path.empty() || *path.begin() == ".." || path.native() != one_line(path.native(), PATH_MAX))
      fail(Reason::invalid, "`file` is a path inside the workspace, such as src/main.c");
    return path;
  }

  static Document tell_author(Call& call, const Document& subject, const Document& comment) {
    const auto where = comment["line"]   ? fmt::format("{}:{}", comment["file"].text(), comment["line"].integer())
                       : comment["file"] ? comment["file"].string()
                                         : subject.slug();
    Letter letter{
        .kind = MessageKind::review,
        .text = fmt::format("On {}, at {}:\n{}\nOnce it is dealt with: `karsa review resolve {} --reply TEXT`.", where,
                            comment["commit"].text().substr(0, 12), comment.body, comment.id),
        .fields = {{"_workspace_id", subject.id}},
        .is_comment = true};
    const auto request = request_to(call, WorkspaceId(subject.id));
    if (request && std::ranges::contains(subject["_workers"].items(), request->message["_created_by"].value())) {
      supervise_answer(call, *request, comment.body);
      return send_back(call.tx, sender_of(call), *request, std::move(letter));
    }
    const auto author = author_in(call, subject);
    supervise(call, author, comment.body);
    return send_letter(call.tx, sender_of(call), author, std::move(letter));
  }
};
BOOST_DESCRIBE_STRUCT(AddComment, (), (text, file, line, workspace))

struct Resolve {
  static constexpr OpInfo info{"karsa/review/resolve", Access::members, Mode::write, Base::project,
                               "Resolve a comment. A reply reaches its writer as a note."};
  Param<std::string> id{"The comment."};
  OptionalParam<std::string> reply{"What was done about it, in up to 4,000 bytes."};

  json::value run(Call& call) const {
    auto comment = comments().find(call, *id);
    if (comment["status"] != name_of(CommentStatus::open)) fail(Reason::conflict, "{} is resolved already", comment.id);
    if (reply->value_or("").size() > 4000) fail(Reason::too_large, "a reply has at most 4,000 bytes");
    const auto team = agents_in(call.tx.db, call.project, WorkspaceId(comment["workspace_id"].text()));
    if (!std::ranges::contains(team, call.caller.user.str(), &Document::id)) require_creator_or_person(call, comment);
    merge_patch(comment.frontmatter, {{"status", name_of(CommentStatus::resolved)},
                                      {"resolved_by", call.caller.user.str()},
                                      {"reply", text_or_null(trim(reply->value_or("")))}});
    stamp_cause(call.tx.cause, comment);
    save_document(call.tx, comment);
    const auto writer = find_document(call.tx.db, comment.creator().str());
    if (comment["reply"] && writer && writer->id != call.caller.user.str() && !is_done(*writer)) {
      supervise(call, {call.project, {*writer}, workspace_of_caller(call)}, comment["reply"].text());
      send_letter(call.tx, sender_of(call), {call.project, {*writer}, WorkspaceId((*writer)["workspace_id"].text())},
                  {.kind = MessageKind::note,
                   .text = fmt::format("Resolved {}: {}", comment.id, comment["reply"].text()),
                   .fields = {{"reply_to", comment["message_id"].value()}}});
    }
    return to_json(comment);
  }
};
BOOST_DESCRIBE_STRUCT(Resolve, (), (id, reply))

}  // namespace

void declare_review_ops(Registry& registry) {
  declare_collection(registry, comments());
  registry.add<RequestReview>();
  registry.add<AddComment>();
  registry.add<Resolve>();
}

}  // namespace karsa
