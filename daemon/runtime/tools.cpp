#include "runtime/tools.hpp"

#include <boost/url/parse.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"

namespace karsa {
namespace {

constexpr const char* kInstallScript = "/karsa/share/jobs/install-cli.sh";
constexpr size_t kProgressStepBytes = 5'000'000;

// The administrator chose the registry, so it may be reached even where it is a mirror on the local network.
NetworkPolicy policy_for(const std::string& registry) {
  const auto url = boost::urls::parse_uri(registry);
  if (!url) fail(Reason::invalid, "the npm registry is not a URL; set npm_registry in karsa.conf");
  return {NetworkMode::open, {parse_allowed_host(std::string_view(url->encoded_host_and_port()))}};
}

}  // namespace

fs::path Tools::folder_of(const Manifest& manifest) const {
  if (!manifest.cli) {
    fail(Reason::unavailable,
         "{0} has no pinned build for this processor; install one under /usr and name it with "
         "`karsa app configure {0} --set cli=PATH`",
         manifest.id);
  }
  return context_.folders.tools() / manifest.cli->folder;
}

fs::path Tools::ensure(const Manifest& manifest, const ProjectId& asking) {
  auto folder = folder_of(manifest);
  if (fs::exists(folder)) return folder;
  const std::lock_guard lock(installing_);
  if (fs::exists(folder)) return folder;
  // It gets its name only when it is whole and on the disk.
  const auto unfinished = context_.folders.tools() / "unfinished";
  remove_untrusted(context_, unfinished);
  fs::create_directory(unfinished);
  download(manifest, manifest.cli.value(), unfinished, asking);
  fs::rename(unfinished, folder);
  return folder;
}

std::string Tools::mount(const HarnessPlan& plan, helper::Launch& launch) {
  const auto& own = plan.config.cli;
  if (own.starts_with("/opt/")) {
    const auto installation = own.substr(0, own.find('/', std::string_view("/opt/").size()));
    launch.folders.push_back(mount_of({.path = installation, .owner = 0}));
  }
  if (!own.empty() || !(*plan.manifest)["cli"]) return own;
  const auto folder = ensure(*plan.manifest, plan.placement.project);
  launch.folders.push_back(mount_of_state(folder, "/karsa/tool", helper::Access::read_only));
  return "/karsa/tool/" + plan.manifest->cli.value().program;
}

void Tools::download(const Manifest& manifest, const PinnedCli& cli, const fs::path& folder, const ProjectId& asking) {
  const auto purpose = "install " + cli.package;
  const auto report = [this, asking, id = manifest.id, package = cli.package](size_t bytes) {
    context_.announce(asking, "karsa/app/progress", json::object{{"app", id}, {"package", package}, {"bytes", bytes}});
  };
  context_.loop.post([report] { report(0); });
  auto registry = context_.settings.npm_registry;
  if (registry.empty())
    registry = trim(run_job(context_, {.purpose = purpose, .command = {"sh", kInstallScript, "registry"}}));
  run_job(context_, {.purpose = purpose,
                     .command = {"sh", kInstallScript, "fetch", registry, cli.package, cli.integrity},
                     .folders = {mount_of_state(folder, "/job", helper::Access::writable)},
                     .network = policy_for(registry),
                     .time_limit = std::chrono::minutes(30),
                     .on_download = [report, reported = size_t{0}](size_t bytes) mutable {
                       if (bytes - reported >= kProgressStepBytes) report(reported = bytes);
                     }});
}

}  // namespace karsa
