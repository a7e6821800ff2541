#include "runtime/git_jobs.hpp"

#include "api/call.hpp"
#include "base/base64.hpp"
#include "base/known_secrets.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"
#include "runtime/trust.hpp"

namespace karsa {
namespace {

constexpr size_t kKeptOutputBytes = size_t{32} * 1024;
constexpr auto kLongestWork = std::chrono::minutes(15);

std::vector<helper::Folder> mounts_of(const Context& context, const GitJob& job, helper::Access mirror_access) {
  const auto mirror = context.folders.mirror(job.project);
  fs::create_directories(mirror);
  std::vector mounts{mount_of_state(mirror, kMirrorPlace, mirror_access)};
  for (const auto& tree : job.trees) {
    const auto folder = context.folders.workspace(job.project, tree.id);
    if (tree.use == Tree::Use::make) fs::create_directories(folder);
    mounts.push_back(mount_of_state(
        folder, tree.place, tree.use == Tree::Use::read ? helper::Access::read_only : helper::Access::writable));
  }
  return mounts;
}

Job job_for(const Context& context, const GitJob& git, const GitJob::Work& work) {
  if (work.folder && work.folder->path.empty())
    fail(Reason::invalid, "this project has no folder, and so no repository; see `karsa project add`");
  auto request = work.request;
  request["do"] = name_of(work.verb);
  const bool fills_mirror = work.verb == GitVerb::create || work.verb == GitVerb::fill;
  Job job{.purpose = fmt::format("do the git job `{}`", name_of(work.verb)),
          .command = {"karsa-worker", "git", json::serialize(request)},
          .folders = mounts_of(context, git, fills_mirror ? helper::Access::writable : helper::Access::read_only),
          .time_limit = kLongestWork};
  if (work.folder) {
    job.folders.push_back(mount_of(*work.folder));
    if (work.folder->writable) job.folders.back().access = helper::Access::writable_with_git;
    job.directory = work.folder->path;
  }
  return job;
}

json::value result_in(std::string_view output) {
  auto result = parse_json(output, "a git job's result");
  if (const auto refusal = JsonView(result)["refusal"])
    throw Error(enum_named<Reason>(refusal["reason"].text()).value_or(Reason::invalid), refusal["message"].string());
  return result;
}

json::value carry_out(const Context& context, const GitJob& git, const GitJob::Work& work) {
  return result_in(run_job(context, job_for(context, git, work)));
}

json::value carry_out_remotely(const Context& context, Keyring& keyring, const GitJob& git, const GitJob::Work& work) {
  const auto& remote = work.remote.value();
  auto job = job_for(context, git, work);
  job.network = remote.network;
  job.environment.push_back(
      fmt::format("{}={}", kRemoteLoginVariable, to_base64(remote.user + ":" + keyring.look_up(remote.secret))));
  const auto authorities = add_private_authorities(context, job);
  const auto end = try_job(context, job);
  if (!end.failure.empty() && work.verb == GitVerb::push)
    fail(Reason::uncertain, "the push did not finish, and the branch may be there: {}", end.failure);
  if (!end.failure.empty()) fail(Reason::unavailable, "nothing was pushed, as its preview failed: {}", end.failure);
  try {
    return result_in(to_utf8(end.output));
  } catch (const Error& error) {
    if (error.reason() == Reason::conflict || error.reason() == Reason::invalid) throw;
    throw Error(error.reason(), masked(error.what(), {remote.secret}), source_data(remote.source));
  }
}

json::value carry_out(const Context& context, const GitJob& git, const GitJob::Command& command) {
  Job job{.command = {"sh", "-c", R"(exec "$@" 2>&1)", "sh"},
          .folders = mounts_of(context, git, helper::Access::read_only),
          .network = {.mode = command.network},
          .time_limit = command.time_limit,
          .directory = git.trees.at(0).place,
          .toolchains = command.toolchains,
          .limits = command.limits,
          .for_run = command.for_run,
          .kept_end_bytes = kKeptOutputBytes};
  job.command.insert(job.command.end(), command.words.begin(), command.words.end());
  const auto end = try_job(context, job);
  const auto output = to_utf8(end.output + end.errors);
  return json::object{{"code", end.code ? json::value(*end.code) : json::value()},
                      {"failure", text_or_null(end.failure)},
                      {"output", last_bytes(output, kKeptOutputBytes)},
                      {"truncated", output.size() > kKeptOutputBytes}};
}

json::value carry_out(const Context& context, const GitJob& git, const GitJob::Discard& /*discard*/) {
  for (const auto& tree : git.trees) remove_untrusted(context, context.folders.workspace(git.project, tree.id));
  return nullptr;
}

}  // namespace

json::value run_git_job(const Context& context, Keyring& keyring, const GitJob& job) {
  if (const auto* work = std::get_if<GitJob::Work>(&job.what); work != nullptr && work->remote)
    return carry_out_remotely(context, keyring, job, *work);
  return std::visit([&](const auto& what) { return carry_out(context, job, what); }, job.what);
}

}  // namespace karsa
