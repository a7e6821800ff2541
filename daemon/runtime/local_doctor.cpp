#include "runtime/local_doctor.hpp"

#include <sys/utsname.h>

#include <future>

#include "base/text.hpp"
#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"
#include "runtime/live_harness.hpp"

namespace karsa {
namespace {

constexpr uintmax_t kLittleDiskBytes = 1'000'000'000;
constexpr auto kLongestRehearsal = std::chrono::minutes(2);

using Result = std::pair<Verdict, std::string>;

Result check_kernel() {
  utsname system{};
  ::uname(&system);
  if (::strverscmp(system.release, "6.1") >= 0) return {Verdict::ok, system.release};
  return {Verdict::warning,
          fmt::format("{} is older than 6.1, the oldest tested; upgrade it if a check below fails", system.release)};
}

Result check_disk(const fs::path& state) {
  const auto free = fs::space(state).available;
  const auto text = fmt::format("{} MB free for {}", free / 1'000'000, state.string());
  return free < kLittleDiskBytes ? Result{Verdict::warning, text + "; free some space, as a harness takes up to 600 MB"}
                                 : Result{Verdict::ok, text};
}

Result check_limits(const Context& context) {
  const auto cap = fmt::format("at most {} live harnesses", context.settings.max_live_harnesses);
  if (context.launcher.enforces_limits()) return {Verdict::ok, "each sandbox has a cgroup; " + cap};
  return {Verdict::warning,
          "no memory, CPU or process limit holds; run Karsa under systemd, with cgroup v2. There are " + cap};
}

Result check_database(const fs::path& file) {
  const auto faults = Database(file, Database::Mode::reader).strings("PRAGMA quick_check(1)");
  if (faults.at(0) == "ok") return {Verdict::ok, fmt::format("{} is sound", file.string())};
  return {Verdict::failed, fmt::format("{}; check the disk, and bring back a backup with `karsa restore`", faults[0])};
}

// Lives on the loop's thread, and keeps itself alive until the harness has asked for its model or has failed to.
class Rehearsal : public HarnessObserver, public std::enable_shared_from_this<Rehearsal> {
 public:
  explicit Rehearsal(std::shared_ptr<LiveHarness> harness) : harness_(std::move(harness)) {}
  // Empty if it went well.
  std::future<std::string> fault() { return fault_.get_future(); }

  void start(Loop& loop) {
    deadline_ = loop.after(kLongestRehearsal,
                           [self = shared_from_this()] { self->finish("it made no request in two minutes"); });
    harness_->attach(*this, {});
    harness_->prompt("This is a check of the installation.");
  }

 private:
  void model_asked(const Tokens& /*at_most*/, Cleared then) override {
    then(Ticket{});
    finish("");
  }
  void turn_ended(TurnEnd end) override { finish("it ended without a request: " + end.text); }
  void record(EntryKind /*kind*/, std::string /*text*/) override {}

  void finish(const std::string& fault) {
    const auto alive = shared_from_this();
    harness_->kill();
    deadline_ = nullptr;
    fault_.set_value(fault);
  }

  std::shared_ptr<LiveHarness> harness_;
  std::promise<std::string> fault_;
  Watch deadline_;
};

}  // namespace

std::vector<Finding> LocalDoctor::check_machine() {
  const auto sandbox = [&]() -> Result {
    const LaunchFolder trial(context_.folders.new_launch(), {});
    run_job(context_, {.purpose = "start a sandbox",
                       .command = {"true"},
                       .folders = {mount_of_state(trial.path(), "/job", helper::Access::writable)}});
    return {Verdict::ok, "it starts a sandbox, with an id-mapped folder from Karsa's state"};
  };
  const auto keyring = [&]() -> Result {
    keyring_.erase(SecretId(new_id("secret")));  // no such item, but it has to be unlocked to say so
    return {Verdict::ok, "unlocked"};
  };
  const auto node = [&]() -> Result {
    return {Verdict::ok, std::string(trim(run_job(context_, {.purpose = "run Node.js",
                                                             .command = {"sh", "/karsa/share/jobs/need-node.sh"},
                                                             .judges_input = true})))};
  };
  const std::vector<std::pair<std::string, std::function<Result()>>> checks{
      {"kernel", check_kernel},
      {"disk", [&] { return check_disk(layout_.state); }},
      {"helper", sandbox},
      {"limits", [&] { return check_limits(context_); }},
      {"node", node},
      {"keyring", keyring},
      {"database", [&] { return check_database(layout_.database()); }}};
  std::vector<Finding> findings;
  for (const auto& [name, try_it] : checks) {
    try {
      const auto [verdict, detail] = try_it();
      findings.push_back({name, verdict, detail});
    } catch (const std::exception& error) {
      findings.push_back({name, Verdict::failed, error.what()});
    }
  }
  return findings;
}

std::string LocalDoctor::check_harness(const HarnessPlan& plan) {
  if (!plan.manifest->provider) return "needs no CLI and no key";
  if (plan.key) keyring_.look_up(plan.key);
  if (plan.lacks_login())
    fail(Reason::unavailable, "its agent has no login that works. Run `karsa agent login {}`.", plan.placement.agent);
  const auto& own = plan.config.cli;
  if (own.empty() && !(*plan.manifest)["cli"]) return "runs a command of its own";
  if (own.empty() ? !fs::exists(tools_.folder_of(*plan.manifest)) : !fs::exists(own)) {
    fail(Reason::not_found, "its CLI is missing. {} `karsa app enable {}`.",
         own.empty() ? "Fetch it with" : "Install " + own + ", or clear `cli` and run", plan.app);
  }
  return fmt::format("{} is there{}", own.empty() ? plan.manifest->cli.value().package : own,
                     plan.key ? ", and so is its key" : "");
}

void LocalDoctor::rehearse(const HarnessPlan& plan) {
  auto harness = std::make_shared<LiveHarness>(context_, plan, "");
  harness->launch(tools_, keyring_);
  auto rehearsal = std::make_shared<Rehearsal>(std::move(harness));
  auto fault = rehearsal->fault();
  context_.loop.post([&loop = context_.loop, rehearsal = std::move(rehearsal)] { rehearsal->start(loop); });
  if (const auto text = fault.get(); !text.empty()) {
    fail(Reason::unavailable,
         "{}. If `cli` is set, clear it to use the pinned version: `karsa app configure {} --set cli=`.", text,
         plan.app);
  }
}

std::vector<Finding> LocalDoctor::try_confinement(const Placement& placement) {
  const auto output = run_job(context_, {.purpose = "look around in the sandbox",
                                         .command = {"karsa-worker", "confinement", layout_.state},
                                         .as_agent = &placement});
  std::vector<Finding> findings;
  LineBuffer().feed(output, [&](std::string_view line) {
    const bool as_promised = line.starts_with('+');
    findings.push_back(
        {"", as_promised ? Verdict::ok : Verdict::failed,
         fmt::format("{}{}", line.substr(1),
                     as_promised ? "" : "; that is not as promised, so `karsa pause` until it is understood")});
  });
  return findings;
}

}  // namespace karsa
