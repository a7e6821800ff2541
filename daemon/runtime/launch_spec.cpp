#include "runtime/launch_spec.hpp"

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/skills/skills.hpp"
#include "features/workspaces/git_job.hpp"
#include "runtime/skill_library.hpp"

namespace karsa {
namespace {

// Harnesses run git by themselves, and would run the hooks that another agent has left in the workspace.
void add_workspace(const Context& context, const Placement& placement, const Workspace& workspace,
                   helper::Launch& launch) {
  GitIdentity identity;
  context.store.read_here(
      [&](Transaction& tx) { identity = git_identity_of(get_document(tx.db, placement.agent.str())); });
  launch.directory = workspace.path();
  launch.folders.push_back(
      mount_of_state(context.folders.workspace(placement.project, workspace.id), workspace.path(),
                     placement.reach.tools == ToolSet::full ? helper::Access::writable : helper::Access::read_only));
  launch.folders.push_back(
      mount_of_state(context.folders.mirror(placement.project), kMirrorPlace, helper::Access::read_only));
  launch.environment.insert(
      launch.environment.end(),
      {"KARSA_WORKSPACE_ID=" + workspace.id.str(), "KARSA_WORKTREE_PATH=" + workspace.path(),
       "GIT_AUTHOR_NAME=" + identity.name, "GIT_AUTHOR_EMAIL=" + identity.email, "GIT_COMMITTER_NAME=" + identity.name,
       "GIT_COMMITTER_EMAIL=" + identity.email, "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=core.hooksPath",
       "GIT_CONFIG_VALUE_0=/dev/null", "GIT_CONFIG_KEY_1=core.fsmonitor", "GIT_CONFIG_VALUE_1=false"});
}

// Marked runs have notes and a home of their own, outside the folder that other runs see.
void add_own_folder(const Context& context, const Placement& placement, helper::Launch& launch) {
  const auto& id = placement.agent;
  Document agent;
  context.store.read_here([&](Transaction& tx) { agent = get_document(tx.db, id.str()); });
  const auto folder = context.folders.align_agent(agent.project, id, agent.slug(), agent.body);
  launch.folders.push_back(mount_of_state(folder, "/agent", helper::Access::read_only));
  if (const auto library = align_library(context, agent.project)) {
    fs::create_directory(folder / fs::path(kLibraryPlace).filename());
    launch.folders.push_back(mount_of_state(*library, kLibraryPlace, helper::Access::read_only));
  }
  const auto writable = placement.is_marked ? context.folders.make_marked(agent.project, id) : folder;
  launch.folders.push_back(mount_of_state(writable / "context", "/agent/context", helper::Access::writable));
  launch.folders.push_back(mount_of_state(writable / ".home", helper::kAgentHome, helper::Access::writable));
}

}  // namespace

helper::Folder mount_of(const SharedFolder& folder) {
  return {folder.path, folder.path, folder.owner,
          folder.writable ? helper::Access::writable : helper::Access::read_only};
}

helper::Folder mount_of_state(const fs::path& source, std::string target, helper::Access access) {
  return {source, std::move(target), ::getuid(), access};
}

std::vector<std::string> common_environment(const std::string& user, const std::string& home,
                                            const std::string& more_path) {
  std::vector<std::string> environment{
      "PATH=/karsa/bin:" + more_path + "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin",
      "HOME=" + home,
      "USER=" + user,
      "LOGNAME=" + user,
      "SHELL=/bin/bash",
      "LANG=C.UTF-8",
      "TERM=dumb",
      "NO_PROXY=127.0.0.1,localhost,::1",
      "no_proxy=127.0.0.1,localhost,::1",
      "NODE_USE_ENV_PROXY=1"};
  for (const auto* name : {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"})
    environment.push_back(fmt::format("{}={}", name, gateway_url()));
  return environment;
}

std::string add_toolchains(const std::vector<Toolchain>& toolchains, helper::Launch& launch) {
  // These look for their files below HOME unless they are told.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kRootVariables{
      {{"/.rustup", "RUSTUP_HOME"}, {"/.pyenv", "PYENV_ROOT"}, {"/.rbenv", "RBENV_ROOT"}}};
  std::string path;
  for (const auto& toolchain : toolchains) {
    launch.folders.push_back(mount_of(toolchain.folder));
    if (!toolchain.bin.empty()) path += toolchain.bin + ":";
    for (const auto& [ending, variable] : kRootVariables) {
      if (toolchain.folder.path.ends_with(ending))
        launch.environment.push_back(fmt::format("{}={}", variable, toolchain.folder.path));
    }
  }
  return path;
}

helper::Limits with_defaults(const AgentLimits& limits) {
  constexpr uint32_t kLeastMemoryMb = 1024;
  constexpr uint32_t kTasks = 2048;
  const auto either = [](uint32_t given, uint32_t otherwise) { return given != 0 ? given : otherwise; };
  return {either(limits.memory_mb, std::max(kLeastMemoryMb, machine_memory_mb() / 2)), either(limits.tasks, kTasks),
          either(limits.cpu_percent, 100 * std::thread::hardware_concurrency())};
}

helper::Launch launch_for(const Context& context, const Placement& placement) {
  helper::Launch launch{
      .user = os_user_of(placement.agent),
      .directory = placement.project_folder  ? placement.project_folder->path
                   : placement.is_for_a_fn() ? "/tmp"
                                             : "/agent/context",
      .environment = {"KARSA_API_BASE=" + gateway_url(kApiPath), "KARSA_AGENT_ID=" + placement.agent.str(),
                      "KARSA_PROJECT_ID=" + placement.project.str()},
      .ports = placement.reach.network.forwarded_ports(),
      .limits = with_defaults(placement.limits)};
  if (placement.chat) launch.environment.push_back("KARSA_CHAT_ID=" + placement.chat.str());
  if (placement.is_for_a_task()) launch.environment.push_back("KARSA_TASK_ID=" + placement.thread);
  if (!placement.is_for_a_fn()) {
    launch.environment.emplace_back("KARSA_AGENT_DIR=/agent");
    add_own_folder(context, placement, launch);
  }
  for (const auto& folder : placement.reach.folders) launch.folders.push_back(mount_of(folder));
  if (placement.project_folder) launch.folders.push_back(mount_of(*placement.project_folder));
  if (placement.workspace) add_workspace(context, placement, *placement.workspace, launch);
  const auto path = add_toolchains(placement.toolchains, launch);
  std::ranges::move(common_environment(launch.user, placement.is_for_a_fn() ? "/tmp" : helper::kAgentHome, path),
                    std::back_inserter(launch.environment));
  return launch;
}

bool holds_revoked_folder(const Placement& held, const Placement& allowed) {
  const auto any_missing = [](const auto& from, const auto& kept) {
    return std::ranges::any_of(from, [&](const auto& one) { return !std::ranges::contains(kept, one); });
  };
  return (held.project_folder && held.project_folder != allowed.project_folder) ||
         any_missing(held.reach.folders, allowed.reach.folders) ||
         any_missing(held.reach.personal_folders, allowed.reach.personal_folders) ||
         held.reach.tools < allowed.reach.tools || any_missing(held.toolchains, allowed.toolchains);
}

Sandbox start_sandbox(const Context& context, const Placement& placement, const helper::Launch& launch) {
  auto personal = placement.reach.personal_folders;
  std::erase_if(personal, [&](const SharedFolder& one) {
    return std::ranges::contains(launch.folders, one.path, &helper::Folder::target);
  });
  for (;;) {
    auto whole = launch;
    std::ranges::transform(personal, std::back_inserter(whole.folders), mount_of);
    try {
      return context.launcher.launch(whole);
    } catch (const Error& error) {
      if (std::erase_if(personal, [&](const SharedFolder& one) {
            return std::string_view(error.what()).contains(one.path);
          }) == 0)
        throw;
    }
  }
}

}  // namespace karsa
