#include "features/projects/projects.hpp"

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/automation/fns.hpp"
#include "features/chores/chores.hpp"
#include "features/collections/collection.hpp"
#include "features/collections/defaults.hpp"
#include "features/projects/system.hpp"

namespace karsa {
namespace {

std::string free_slug(Database& db, std::string_view name) {
  std::string stem;
  for (const unsigned char letter : to_lower(first_bytes(name, 30))) {
    if (std::isalnum(letter) != 0) {
      stem += static_cast<char>(letter);
    } else if (!stem.empty() && !stem.ends_with('-')) {
      stem += '-';
    }
  }
  if (stem.ends_with('-')) stem.pop_back();
  if (stem.empty()) stem = "project";
  auto slug = stem;
  for (int copy = 2; slug == kSystemSlug || resolve_document(db, in_collection({}, "project"), slug); ++copy)
    slug = fmt::format("{}-{}", stem, copy);
  return slug;
}

void choose(Call& call, const Document& project) {
  auto person = get_document(call.tx.db, call.caller.user.str());
  person.frontmatter["_project"] = project.id;
  save_document(call.tx, person);
}

void require_new_path(const Call& call, const Document& project) {
  if (!project["path"]) return;
  const auto same = first_document(call.tx.db, projects_of(call.caller).also(field_is("path", project["path"].text())));
  if (same && same->id != project.id) {
    fail(Reason::conflict, "{} is already your project {}", project["path"].text(), same->slug());
  }
}

void require_ordinary_slug(const Document& project) {
  if (project.slug() == kSystemSlug) fail(Reason::conflict, "that slug is the System project's; choose another");
}

void settle_copies(Document& project) {
  constexpr size_t kMaxCopies = 100;
  if (project["copy"].items().size() > kMaxCopies)
    fail(Reason::too_large, "`copy` has at most {} entries; name a folder instead", kMaxCopies);
  json::array paths;
  for (const auto& given : project["copy"].strings()) {
    auto path = fs::path(given).lexically_normal().string();
    if (path.ends_with('/')) path.pop_back();
    const auto closed = "/" + to_lower(path) + "/";
    if (std::ranges::any_of(std::array{"//", "/./", "/../", "/.git/"},
                            [&](auto odd) { return closed.contains(odd); }) ||
        std::ranges::any_of(path, [](unsigned char letter) { return letter < ' '; }))
      fail(Reason::invalid, "'{}' cannot be copied; give a path from the top of the project, outside .git",
           excerpt(given, 200));
    paths.emplace_back(path);
  }
  project.set("copy", paths.empty() ? json::value() : json::value(paths));
}

// The daemon cannot open people's folders, so they are tried in a sandbox before anything is written.
json::value probe_then(Call& call, Document project, std::function<json::value(Call&, Document)> write) {
  if (project["path"]) project.frontmatter["path"] = to_folder_path(project["path"].text());
  require_new_path(call, project);
  return call.then([&host = call.services.host, owner = call.caller.account->uid, project = std::move(project),
                    write = std::move(write)]() mutable -> Call::Step {
    std::vector<SharedFolder> toolchains;
    for (const JsonView toolchain : project["toolchains"].items())
      toolchains.push_back({toolchain["path"].string(), owner});
    if (!toolchains.empty()) host.try_folders(toolchains);
    const auto warnings =
        project["path"] ? host.probe_folder({project["path"].string(), owner, true}) : std::vector<std::string>{};
    project.frontmatter["_warnings"] = json::array(warnings.begin(), warnings.end());
    return [project, write](Call& next) {
      require_new_path(next, project);
      return write(next, project);
    };
  });
}

json::value create(Call& call, Draft draft) {
  auto& wanted = draft.document;
  require_ordinary_slug(wanted);
  settle_copies(wanted);
  if (!wanted["name"] && !wanted["path"]) fail(Reason::invalid, "a project needs a `path` or a `name`");
  if (!wanted["name"]) wanted.frontmatter["name"] = fs::path(to_folder_path(wanted["path"].text())).filename().string();
  return probe_then(call, std::move(wanted), [](Call& next, Document project) {
    if (!project["_slug"]) project.frontmatter["_slug"] = free_slug(next.tx.db, project["name"].text());
    found_project(next, project);
    choose(next, project);
    return to_json(project);
  });
}

json::value update(Call& call, const Document& before, Draft draft) {
  require_owner(call, before);
  if (is_system(before) && (differs(before, draft.document, "_slug") || draft.document["path"]))
    fail(Reason::invalid, "the System project keeps its slug, and has no folder");
  if (differs(before, draft.document, "_slug")) require_ordinary_slug(draft.document);
  settle_copies(draft.document);
  if (!draft.document["_slug"]) fail(Reason::invalid, "a project cannot be without its `_slug`");
  if (!differs(before, draft.document, "path") && !differs(before, draft.document, "toolchains")) {
    return save_plainly(call, before, std::move(draft));
  }
  return probe_then(call, std::move(draft.document), [before](Call& next, Document project) {
    require_unchanged_since(next, before);
    return save_plainly(next, before, {std::move(project), {}});
  });
}

json::value remove(Call& call, const Document& project) {
  require_owner(call, project);
  auto& db = call.tx.db;
  const ProjectId id(project.id);
  if (const auto workspace = first_document(db, in_collection(id, "workspace")))
    fail(Reason::conflict,
         "{0} still has workspaces, which may hold unlanded work; start with `karsa workspace remove {1} -p {0}`",
         project.slug(), workspace->slug());
  const auto all = [&](std::string_view collection) { return list_documents(db, {in_collection(id, collection)}); };
  // So that no ending starts other work.
  db.execute("INSERT OR IGNORE INTO pause VALUES (?)", {id});
  for (const auto& [table, column] :
       {std::pair{"alarm", "subject"}, {"dependency", "task"}, {"subscription", "subscriber"}, {"loan", "agent"}})
    db.execute(fmt::format("DELETE FROM {} WHERE {} IN (SELECT id FROM document WHERE project = ?)", table, column),
               {id});
  db.execute("DELETE FROM document WHERE project = ? AND collection = 'task'", {id});
  for (const auto& hidden : all("service")) delete_fns_of(call.tx, hidden);
  for (const auto& agent : all("user")) delete_agent(call, agent);
  for (const auto& file : all("file")) add_chore(call, ChoreKind::file, file);
  db.execute("DELETE FROM transcript WHERE run IN (SELECT id FROM document WHERE project = ? AND collection = 'run')",
             {id});
  db.execute(
      "DELETE FROM document WHERE project IN (SELECT person FROM member WHERE project = ?1) AND collection = "
      "'notification' AND frontmatter ->> '$.project_id' = ?1",
      {id});
  for (const auto* table :
       {"document", "event", "member", "pause", "queued_task", "chain", "usage", "daily_usage", "known_host"})
    db.execute(fmt::format("DELETE FROM {} WHERE project = ?", table), {id});
  delete_document(call.tx, project);
  add_chore(call, ChoreKind::project, project);
  return to_json(project);
}

struct UseProject {
  static constexpr OpInfo info{"karsa/project/use", Access::people, Mode::write, Base::server,
                               "Choose the project that commands use outside any project's folder."};
  Param<std::string> id{"The project."};

  json::value run(Call& call) const {
    const auto project = projects().find(call, *id);
    choose(call, project);
    return to_json(project);
  }
};
BOOST_DESCRIBE_STRUCT(UseProject, (), (id))

struct CurrentProject {
  static constexpr OpInfo info{"karsa/project/current", Access::members, Mode::read, Base::server,
                               "The project that holds a folder, or else the one last added or chosen."};
  OptionalParam<std::string> directory{"The caller's working folder."};

  json::value run(Call& call) const {
    auto mine = list_documents(call.tx.db, {projects_of(call.caller)});
    const auto person = find_document(call.tx.db, call.caller.user.str());
    const auto is_chosen = [&](const Document& project) { return person && (*person)["_project"] == project.id; };
    if (call.caller.is_person())
      std::erase_if(mine, [&](const Document& project) { return is_system(project) && !is_chosen(project); });
    if (mine.empty()) fail(Reason::not_found, "you have no project yet; add one with `karsa project add DIR`");
    const auto inside = directory->value_or("") + "/";
    // The deepest folder wins, then the chosen project, then the newest.
    const auto fit = [&](const Document& project) {
      const auto path = project["path"].string();
      return std::tuple(!path.empty() && inside.starts_with(path + "/") ? path.size() : 0, is_chosen(project),
                        &project);
    };
    return to_json(*std::ranges::max_element(mine, {}, fit));
  }
};
BOOST_DESCRIBE_STRUCT(CurrentProject, (), (directory))

}  // namespace

void found_project(Call& call, Document& project) {
  insert_document(call.tx, project, call.caller.user);
  call.tx.db.execute("INSERT INTO member VALUES (?, ?)", {call.caller.user, project.id});
  create_builtin_collections(call.tx, ProjectId(project.id), call.caller.user);
}

void require_owner(const Call& call, const Document& project) {
  if (project.creator() != call.caller.user)
    fail(Reason::forbidden, "only the owner of {} may do that", project.slug());
}

const Collection& projects() {
  static const Collection collection{
      .name = "project",
      .id_prefix = "proj",
      .help = "A folder, and the people and agents who work on it. Deleting a project never touches the folder.",
      .base = Base::server,
      .writers = Access::people,
      .fields = {{.name = "_slug", .help = "Stands for the id; made from the name by default."},
                 {.name = "name", .help = "The folder's name by default."},
                 {.name = "path", .help = "A folder that the project's creator owns. Agents edit it in place."},
                 {.name = "toolchains",
                  .type = JsonType::array,
                  .help = "Toolchain folders of the creator's home that agents may read.",
                  .inner = {{.type = JsonType::object,
                             .inner = {{.name = "path", .help = "The folder.", .required = true},
                                       {.name = "bin", .help = "What of it goes on the agents' PATH."}}}}},
                 {.name = "setup", .help = "A shell command that prepares each new workspace and throwaway tree."},
                 {.name = "check", .help = "A shell command that must pass before a workspace lands."},
                 {.name = "copy",
                  .type = JsonType::array,
                  .help = "Untracked files and folders, such as .env, that each workspace gets and never commits.",
                  .inner = {Field{}}},
                 {.name = "relay",
                  .help = "What becomes of an agent's message to another workspace; `deliver` by default.",
                  .choices = {"deliver", "ask", "refuse"}},
                 {.name = "_system", .type = JsonType::boolean, .help = "It is the System project.", .stamped = true},
                 {.name = "_warnings",
                  .type = JsonType::array,
                  .help = "What the probe of the folder found.",
                  .stamped = true}},
      .visible = [](const Call& call) { return projects_of(call.caller); },
      .create = create,
      .update = update,
      .remove = remove};
  return collection;
}

void declare_project_ops(Registry& registry) {
  declare_collection(registry, projects());
  registry.add<UseProject>();
  registry.add<CurrentProject>();
  declare_system_ops(registry);
}

SharedFolder shared_by(Database& db, std::string_view person, std::string_view path, bool writable) {
  return {std::string(path), static_cast<uid_t>(get_document(db, person)["_uid"].integer()), writable};
}

std::string to_folder_path(std::string_view given) {
  if (!given.starts_with('/')) fail(Reason::invalid, "'{}' is not an absolute path", excerpt(given, 200));
  auto path = fs::path(given).lexically_normal().string();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace karsa
