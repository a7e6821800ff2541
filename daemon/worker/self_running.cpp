#include "worker/self_running.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace karsa {
namespace {

// At any depth. One with a final slash stands for all in that folder.
constexpr std::string_view kPlaces =
    ".envrc .mise.toml mise.toml .autoenv .autoenv.zsh .env.enter "
    ".vscode/tasks.json .vscode/settings.json .vscode/launch.json .vscode/mcp.json .idea/ .zed/ .devcontainer/ "
    ".devcontainer.json .exrc .nvim.lua .nvimrc .dir-locals.el "
    ".mcp.json .claude/ .codex/ .opencode/ opencode.json opencode.jsonc .gemini/ .cursor/ .agents/ "
    ".husky/ .githooks/ .pre-commit-config.yaml lefthook.yml .lefthook.yml .gitmodules "
    ".npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .cargo/config .cargo/config.toml "
    ".github/workflows/ .github/actions/ .gitea/workflows/ .forgejo/workflows/ .gitlab-ci.yml .circleci/ .buildkite/ "
    ".woodpecker/ .woodpecker.yml .drone.yml .travis.yml azure-pipelines.yml bitbucket-pipelines.yml jenkinsfile";

}  // namespace

bool runs_by_itself(std::string_view path) {
  static const auto places = split(kPlaces, ' ');
  // In lower case, since the branch may be checked out where case does not count.
  const auto closed = "/" + to_lower(path) + "/";
  return std::ranges::any_of(places, [&](std::string_view place) {
    return closed.contains(fmt::format("/{}{}", place, place.ends_with('/') ? "" : "/"));
  });
}

}  // namespace karsa
