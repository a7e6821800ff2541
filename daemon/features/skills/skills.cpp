#include "features/skills/skills.hpp"

#include "base/digest.hpp"
#include "base/file_content.hpp"
#include "base/text.hpp"
#include "features/approvals/approvals.hpp"
#include "features/skills/parts.hpp"
#include "features/skills/skill_file.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxSkills = 200;
constexpr size_t kMaxNameBytes = 64;
constexpr size_t kVersionDigits = 24;

// What a person has edited or enabled is theirs, even if an agent began it.
void require_own_version(const Call& call, const Document& skill) {
  require_creator_or_consent(call, skill);
  if (!call.caller.is_person() && !skill["_authors"]) ask_for_consent("A person wrote or approved this version.");
}

const Collection& skills() {
  static const Collection collection{
      .name = "skill",
      .id_prefix = "skill",
      .help =
          "Instructions that the project's agents take up when the work calls for them. The body is that of its "
          "SKILL.md. karsa/skill/add makes and changes one.",
      .fields = {{.name = "_slug", .help = "Its name.", .stamped = true},
                 {.name = "description", .help = "When to use it.", .stamped = true},
                 {.name = "enabled", .type = JsonType::boolean, .help = "Whether agents get it.", .stamped = true},
                 {.name = "version", .help = "A digest of all that agents get of it.", .stamped = true},
                 {.name = "source", .help = "Where it was imported from.", .stamped = true},
                 {.name = "files",
                  .type = JsonType::array,
                  .help = "Each `{path, size, executable}` beside its SKILL.md.",
                  .stamped = true},
                 {.name = "ignored",
                  .type = JsonType::array,
                  .help = "The fields of its frontmatter that were dropped.",
                  .stamped = true}},
      .remove = [](Call& call, const Document& skill) {
        require_own_version(call, skill);
        delete_parts(call.tx.db, skill);
        delete_document(call.tx, skill);
        return to_json(skill);
      }};
  return collection;
}

std::string to_skill_name(std::string_view given) {
  auto name = replace_all(replace_all(to_lower(trim(given)), " ", "-"), "_", "-");
  if (name.empty() || name.size() > kMaxNameBytes || name.starts_with('-') || name.ends_with('-') ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    fail(Reason::invalid,
         "'{}' cannot name a skill; use up to 64 letters, digits and inner hyphens, as in release-notes",
         excerpt(given, 80));
  return name;
}

void fill(Document& skill, const SkillFile& file, const std::vector<SkillPart>& parts) {
  json::array files;
  for (const auto& part : parts)
    files.push_back(json::object{{"path", part.path}, {"size", part.bytes.size()}, {"executable", part.is_executable}});
  const json::array whole{json::value(write_skill_file(file)), json::value(to_json(parts))};
  skill.set("_slug", json::value(file.name));
  skill.set("description", json::value(file.description));
  skill.set("version", json::value(sha256(json::serialize(whole)).substr(0, kVersionDigits)));
  skill.set("files", std::move(files));
  skill.set("ignored", json::value_from(file.ignored));
  skill.body = file.instructions;
}

// What a person has enabled is their word, whoever wrote it.
void drop_stamps(Document& skill) {
  skill.set("_authors", nullptr);
  skill.set("_outside", nullptr);
}

struct AddSkill {
  static constexpr OpInfo info{"karsa/skill/add", Access::members, Mode::write, Base::project,
                               "Add a skill, or replace the one of that name with all its files. A person's new skill "
                               "is enabled; an agent's, and "
                               "an import, is not. An agent's change to an enabled skill waits for a person."};
  Param<std::string> text{"The whole SKILL.md: `name` and `description` in YAML frontmatter, then the instructions."};
  OptionalParam<json::array> files{
      "Each `{path, text or base64, executable}` beside it; up to 500, and 6 MB together."};
  OptionalParam<std::string> name{"The name, if the frontmatter has none."};
  OptionalParam<std::string> source{"For an import: where it comes from."};

  json::value run(Call& call) const {
    auto& db = call.tx.db;
    auto file = read_skill_file(*text);
    if (file.name.empty() && !*name) fail(Reason::invalid, "SKILL.md needs a `name:`");
    file.name = to_skill_name(file.name.empty() ? **name : file.name);
    if (*source && (source->value().empty() || source->value().size() > PATH_MAX))
      fail(Reason::invalid, "`source` has 1 to 4,096 bytes");
    const auto parts = read_parts(json::value(files->value_or(json::array{})));
    const auto before = first_document(db, in_collection(call.project, "skill").also(field_is("_slug", file.name)));
    auto skill = before.value_or(skills().blank(call.project, {}));
    fill(skill, file, parts);
    if (before && !differs(*before, skill, "version")) return to_json(skill);
    if (before) require_right_to_replace(call, *before);
    if (!before && count_documents(db, in_collection(call.project, "skill")) >= kMaxSkills)
      fail(Reason::too_large, "a project has at most {} skills; remove some first", kMaxSkills);

    const bool is_own_word = call.caller.is_person() && !call.caller.approval && !*source;
    const bool is_enabled = before ? (*before)["enabled"].is_true() && !*source : is_own_word;
    skill.set("enabled", is_enabled);
    skill.set("source", text_or_null(source->value_or("")));
    drop_stamps(skill);
    stamp_cause(call.tx.cause, skill);
    before ? save_document(call.tx, skill) : insert_document(call.tx, skill, call.caller.user);
    store_parts(db, skill, parts);
    return to_json(skill);
  }

  void require_right_to_replace(const Call& call, const Document& before) const {
    if (*source && before["source"] != **source)
      fail(Reason::conflict, "there is another skill called {0}; `karsa skill remove {0}` makes room for this one",
           before.slug());
    if (!call.caller.is_person() && before["enabled"].is_true())
      ask_for_consent(
          fmt::format("The skill {} is enabled, so every agent here would follow the change.", before.slug()));
    require_own_version(call, before);
  }
};
BOOST_DESCRIBE_STRUCT(AddSkill, (), (text, files, name, source))

std::string shown_on_a_card(const Document& skill) {
  auto text = fmt::format("{}\n\n{}", skill["description"].text(), skill.body);
  return fmt::format(
      "Every agent here would follow the skill {0}, which has {1} other files (`karsa skill show {0}`):\n{2}\nThe card "
      "holds for this version alone.",
      skill.slug(), skill["files"].items().size(), set_off(text));
}

struct EnableSkill {
  static constexpr OpInfo info{"karsa/skill/enable", Access::consent, Mode::write, Base::project,
                               "Give a skill to the project's agents, from their next turn."};
  Param<std::string> id{"The skill."};
  OptionalParam<std::string> version{"The one that was read; any other is refused. An agent has to give it."};

  json::value run(Call& call) const {
    auto skill = skills().find(call, *id);
    if (!*version && (!call.caller.is_person() || call.caller.approval))
      fail(Reason::invalid, "give the `version` that a person is to approve; karsa/skill/get has it");
    if (*version && skill["version"] != **version)
      fail(Reason::conflict, "{0} has changed since that version; read it again with `karsa skill show {0}`",
           skill.slug());
    if (!call.caller.is_person()) ask_for_consent(shown_on_a_card(skill));
    skill.set("enabled", true);
    drop_stamps(skill);
    save_document(call.tx, skill);
    return to_json(skill);
  }
};
BOOST_DESCRIBE_STRUCT(EnableSkill, (), (id, version))

struct DisableSkill {
  static constexpr OpInfo info{"karsa/skill/disable", Access::members, Mode::write, Base::project,
                               "Take a skill from the project's agents, from their next turn, and keep it."};
  Param<std::string> id{"The skill."};

  json::value run(Call& call) const {
    auto skill = skills().find(call, *id);
    require_creator_or_consent(call, skill);
    skill.set("enabled", false);
    save_document(call.tx, skill);
    return to_json(skill);
  }
};
BOOST_DESCRIBE_STRUCT(DisableSkill, (), (id))

struct ReadSkill {
  static constexpr OpInfo info{"karsa/skill/read", Access::members, Mode::read, Base::project,
                               "One file of a skill, as `text` or `base64`, with the skill's `version`."};
  Param<std::string> id{"The skill."};
  OptionalParam<std::string> path{"SKILL.md by default."};

  json::value run(Call& call) const {
    const auto skill = skills().find(call, *id);
    const auto parts = parts_of_skill(call.tx.db, skill.id);
    const auto part = std::ranges::find(parts, path->value_or("SKILL.md"), &SkillPart::path);
    if (part == parts.end())
      fail(Reason::not_found, "{0} has no file '{1}'; `karsa skill show {0}` lists them", skill.slug(),
           excerpt(**path, 200));
    auto result = packed(part->bytes);
    for (const auto* field : {"version", "enabled", "_authors", "_outside"})
      merge_patch(result, {{field, skill[field].value()}});
    return result;
  }
};
BOOST_DESCRIBE_STRUCT(ReadSkill, (), (id, path))

}  // namespace

void declare_skill_ops(Registry& registry) {
  declare_collection(registry, skills());
  registry.add<AddSkill>();
  registry.add<EnableSkill>();
  registry.add<DisableSkill>();
  registry.add<ReadSkill>();
}

std::vector<Document> enabled_skills(Database& db, const ProjectId& project) {
  std::vector<Document> enabled;
  auto rows = db.query(
      "SELECT id, frontmatter FROM document WHERE project = ? AND collection = 'skill' AND frontmatter ->> '$.enabled' "
      "ORDER BY +slug",
      {project});
  while (rows.next())
    enabled.push_back({rows.string(0), project, "skill", parse_json_or_null(rows.text(1)).as_object()});
  return enabled;
}

// Every harness gets the descriptions here: Codex drops them, and a resumed conversation keeps the CLI's first list.
std::string skills_for_model(Database& db, const Document& agent, const Placement& placement) {
  std::string list;
  for (const auto& skill : enabled_skills(db, agent.project))
    list += fmt::format("- {} (version {}): {}\n", skill.slug(), skill["version"].text(), skill["description"].text());
  if (list.empty()) return "";
  return fmt::format(
      "# Your skills\n\nWhen the work fits one of these, first read it and follow it. Read it again if its version has "
      "changed. {}\n\n{}\n",
      placement.reach.tools == ToolSet::gateway
          ? "`karsa/skill/read` gives it, with its name as `id`, and with a `path` the files that it names."
          : fmt::format("Each is `{}/skills/NAME/SKILL.md`, beside the files that it names.", kLibraryPlace),
      list);
}

}  // namespace karsa
