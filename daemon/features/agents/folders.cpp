#include "features/agents/folders.hpp"

#include "base/file_content.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/beneath.hpp"
#include "features/approvals/proposal.hpp"

namespace karsa {
namespace {

BOOST_DEFINE_ENUM_CLASS(Area, docs, context)

Area area_of(const std::string& path) {
  require_inner_path(path);
  const auto area = enum_named<Area>(path.substr(0, path.find('/')));
  if (!area) fail(Reason::invalid, "an agent's files are in docs/ and context/, as in docs/{}", path);
  return *area;
}

struct AgentPlace {
  Param<std::string> agent{"The agent."};
  OptionalParam<bool> marked{
      "For a person: the context/ of its runs under the outside mark. An agent gets the one that its run has."};

  // Judges the caller's right, and gives what finds the folder, for an effect to call.
  std::function<fs::path()> enter(const Call& call, Area area, Mode mode) const {
    const auto owner = find_agent(call, *agent);
    if (!call.caller.is_person()) require_right(call, owner, area, mode);
    const bool is_marked =
        area == Area::context && (call.caller.is_person() ? marked->value_or(false) : call.tx.cause.outside);
    return [&state = call.services.layout.state, project = owner.project, id = UserId(owner.id), is_marked] {
      const auto folder = is_marked ? marked_folder(state, project, id) : find_agent_folder(state, project, id);
      if (!folder) fail(Reason::unavailable, "that agent has no folder yet; `karsa doctor` says why");
      return *folder;
    };
  }

  void require_right(const Call& call, const Document& owner, Area area, Mode mode) const {
    const bool is_own = owner.id == call.caller.user.str();
    if (*marked) fail(Reason::forbidden, "only a person may choose with `marked`");
    if (area == Area::context) {
      if (!is_own) fail(Reason::forbidden, "an agent's context/ is its own; ask @{} instead", owner.slug());
    } else if (mode == Mode::write) {
      require_creator_or_consent(call, owner);
      if (call.tx.cause.outside) ask_for_consent("It has read outside text, and unmarked runs would read this file.");
    } else if (!is_own && owner.creator() != call.caller.user) {
      fail(Reason::forbidden, "an agent reads its own docs/, and those of agents that it created");
    }
  }
};
BOOST_DESCRIBE_STRUCT(AgentPlace, (), (agent, marked))

struct AgentFile : AgentPlace {
  Param<std::string> path{"Such as docs/style.md or context/notes.md."};

  json::value work_on(Call& call, Mode mode, std::function<json::object(const fs::path&, const fs::path&)> work) const {
    const auto area = area_of(*path);
    if (*path == name_of(area)) fail(Reason::invalid, "name a file in {}/", *path);
    return call.then([top = enter(call, area, mode), file = *path, work = std::move(work)]() -> Call::Step {
      auto result = work(top(), file);
      result["path"] = file;
      return [result = std::move(result)](Call& /*call*/) { return result; };
    });
  }
};
BOOST_DESCRIBE_STRUCT(AgentFile, (AgentPlace), (path))

struct ListFiles : AgentPlace {
  static constexpr OpInfo info{"karsa/agent-file/list", Access::members, Mode::read, Base::project,
                               "Each `{path, kind, size}` in an agent's docs/ and context/; up to 10,000 of each."};
  OptionalParam<std::string> path{"One folder. By default, all that the caller may read."};

  json::value run(Call& call) const {
    std::vector<std::string> folders{path->value_or("docs")};
    if (folders.front().ends_with('/')) folders.front().pop_back();
    if (!*path && (call.caller.is_person() || find_agent(call, *agent).id == call.caller.user.str()))
      folders.emplace_back("context");
    std::map<std::string, std::function<fs::path()>> tops;
    for (const auto& folder : folders) tops[folder] = enter(call, area_of(folder), Mode::read);
    return call.then([tops]() -> Call::Step {
      json::array entries;
      for (const auto& [folder, top] : tops) {
        // The folder for marked runs comes with the first of them.
        if (fs::exists(top())) std::ranges::copy(list_beneath(top(), folder), std::back_inserter(entries));
      }
      return [entries = std::move(entries)](Call& /*call*/) { return entries; };
    });
  }
};
BOOST_DESCRIBE_STRUCT(ListFiles, (AgentPlace), (path))

struct GetFile : AgentFile {
  static constexpr OpInfo info{"karsa/agent-file/get", Access::members, Mode::read, Base::project,
                               "A file of up to 6 MB from an agent's docs/ or context/, as `text` or `base64`."};

  json::value run(Call& call) const {
    return work_on(call, Mode::read, [](const auto& top, const auto& file) { return packed(read_beneath(top, file)); });
  }
};
BOOST_DESCRIBE_STRUCT(GetFile, (AgentFile), ())

struct PutFile : AgentFile {
  static constexpr OpInfo info{
      "karsa/agent-file/put", Access::members, Mode::write, Base::project,
      "Write a file of up to 6 MB. An agent may write its own context/, and the docs/ of agents that it created."};
  OptionalParam<std::string> text{"The content."};
  OptionalParam<std::string> base64{"Or the content in base64."};
  OptionalParam<bool> executable{"Whether it can be run."};

  json::value run(Call& call) const {
    auto bytes =
        unpacked(json::value(json::object{{"text", json::value_from(*text)}, {"base64", json::value_from(*base64)}}));
    if (bytes.size() > kMaxPackedBytes) fail(Reason::too_large, "a file has at most 6 MB here; share a folder instead");
    return work_on(call, Mode::write,
                   [bytes = std::move(bytes), runs = executable->value_or(false)](const auto& top, const auto& file) {
                     write_beneath(top, file, bytes, runs);
                     return json::object{{"size", bytes.size()}};
                   });
  }
};
BOOST_DESCRIBE_STRUCT(PutFile, (AgentFile), (text, base64, executable))

struct DeleteFile : AgentFile {
  static constexpr OpInfo info{"karsa/agent-file/delete", Access::members, Mode::write, Base::project,
                               "Remove a file, a link or an empty folder from an agent's docs/ or context/."};

  json::value run(Call& call) const {
    return work_on(call, Mode::write, [](const auto& top, const auto& file) {
      remove_beneath(top, file);
      return json::object{};
    });
  }
};
BOOST_DESCRIBE_STRUCT(DeleteFile, (AgentFile), ())

}  // namespace

void declare_agent_file_ops(Registry& registry) {
  registry.add<ListFiles>();
  registry.add<GetFile>();
  registry.add<PutFile>();
  registry.add<DeleteFile>();
}

std::optional<fs::path> find_agent_folder(const fs::path& state, const ProjectId& project, const UserId& agent) {
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(state / "projects" / project.str() / "user", absent)) {
    if (entry.path().filename().native().starts_with(agent.str() + "_")) return entry.path();
  }
  return std::nullopt;
}

fs::path marked_folder(const fs::path& state, const ProjectId& project, const UserId& agent) {
  return state / "projects" / project.str() / "outside" / agent.str();
}

}  // namespace karsa
