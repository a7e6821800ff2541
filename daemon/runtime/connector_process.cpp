#include "runtime/connector_process.hpp"

#include "base/known_secrets.hpp"
#include "base/log.hpp"
#include "base/utf8.hpp"
#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"
#include "runtime/server_folders.hpp"
#include "runtime/trust.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxReplyBytes = size_t{64} << 20U;
constexpr size_t kQuotedErrorBytes = 1500;
constexpr uint32_t kMemoryMb = 2048;

void mask_texts(json::value& value, const SecretIds& login) {
  if (value.is_string()) value = masked(JsonView(value).string(), login);
  if (auto* items = value.if_array()) {
    for (auto& item : *items) mask_texts(item, login);
  }
  if (auto* members = value.if_object()) {
    for (auto& member : *members) mask_texts(member.value(), login);
  }
}

// Unless a person has changed or deleted the secret meanwhile. It throws nothing: a call that has acted must not seem
// to have failed.
void replace_secret(Keyring& keyring, const SecretId& id, const std::string& used, const std::string& next) try {
  if (keyring.look_up(id) == used) keyring.store(id, next);
} catch (const std::exception& error) {
  log(Severity::error, fmt::format("the new token for {} was not stored: {}", id, error.what()));
}

}  // namespace

std::shared_ptr<ConnectorProcess> ConnectorProcess::start(const Context& context, Keyring& keyring,
                                                          ConnectorPlan plan) {
  auto self = std::make_shared<ConnectorProcess>(context, keyring, std::move(plan));
  const auto sandbox = std::make_shared<Sandbox>(context.launcher.launch(self->launch()));
  context.loop.post([self, sandbox] { self->watch(std::move(*sandbox)); });
  return self;
}

helper::Launch ConnectorProcess::launch() {
  Job job{.command = {"karsa-connector", std::string(name_of(plan_.kind))},
          .network = plan_.network,
          .limits = {.memory_mb = kMemoryMb}};
  if (plan_.kind == ConnectorKind::mcp) job.folders = folders_of_server(context_, plan_.settings);
  config_ = add_private_authorities(context_, job);
  return launch_for(context_, job);
}

void ConnectorProcess::watch(Sandbox sandbox) try {
  door_ = context_.gateway.open(sandbox);
  door_->admit({.network = plan_.network, .observer = this});
  process_ = Process::watch(
      context_.loop, std::move(sandbox),
      {[this](std::string_view chunk) { shared_from_this()->hear(chunk); },
       [this](std::string_view chunk) { errors_ = std::string(last_bytes(errors_.append(chunk), kQuotedErrorBytes)); },
       [this](const ExitStatus& status) { shared_from_this()->stop(status.text()); }});
  end_when_idle();
} catch (const std::exception& error) {
  // A door without a process would pass for one that is running.
  door_ = nullptr;
  has_ended_ = true;
  errors_ = error.what();
}

json::value ConnectorProcess::ask(const ConnectorCall& call) {
  const auto secret = plan_.secret ? keyring_.look_up(plan_.secret) : "";
  const json::object request{
      {"tool", call.tool}, {"params", call.params}, {"settings", plan_.settings}, {"secret", secret}};
  const auto promise = std::make_shared<std::promise<Outcome>>();
  context_.loop.post([self = shared_from_this(), line = json::serialize(request) + "\n", patience = call.patience,
                      outing = call.outing, promise] {
    if (outing && self->door_) self->leash_.let_out(*self->door_, outing);
    self->send(line, patience, promise);
  });
  const auto outcome = promise->get_future().get();
  auto reply = parse_json_or_null(outcome.line);
  if (!reply.is_object()) {
    end();
    const bool may_have_acted = call.acts && outcome.was_asked;
    throw Error(may_have_acted ? Reason::uncertain : Reason::unavailable,
                masked(fmt::format("the program for {} gave no answer{}: it {}", plan_.source,
                                   may_have_acted ? ", and may have acted" : "", outcome.failure),
                       {plan_.secret}),
                source_data(plan_.source));
  }
  if (const auto rotated = JsonView(reply)["secret"]; rotated && plan_.secret)
    replace_secret(keyring_, plan_.secret, secret, rotated.string());
  mask_texts(reply, {plan_.secret});
  const auto error = JsonView(reply)["error"];
  if (!error) return std::move(reply.get_object()["result"]);
  auto reason = enum_named<Reason>(error["reason"].text()).value_or(Reason::unavailable);
  if (reason == Reason::uncertain && !call.acts) reason = Reason::unavailable;
  throw Error(reason, std::string(trim(fmt::format("{} {}", error["message"].text(), outcome.blocked))),
              source_data(plan_.source));
}

void ConnectorProcess::end() {
  has_ended_ = true;
  context_.loop.post([self = shared_from_this()] { self->stop("was stopped"); });
}

void ConnectorProcess::send(const std::string& line, Duration patience,
                            std::shared_ptr<std::promise<Outcome>> outcome) {
  if (!door_) return outcome->set_value({.failure = "had ended. " + to_utf8(errors_), .was_asked = false});
  awaited_ = std::move(outcome);
  blocked_.clear();
  errors_.clear();
  timer_ = context_.loop.after(patience, [self = shared_from_this(), patience] {
    std::shared_ptr(self)->stop("took over " + roughly(patience));
  });
  process_->write(line);
}

void ConnectorProcess::hear(std::string_view chunk) {
  lines_.feed(chunk, [this](std::string_view line) {
    if (!awaited_) return;
    leash_.call_back(*door_);
    std::exchange(awaited_, nullptr)->set_value({.line = std::string(line), .blocked = blocked_});
    end_when_idle();
  });
  if (lines_.pending() > kMaxReplyBytes) stop("printed over 64 MiB");
}

void ConnectorProcess::stop(const std::string& why) {
  has_ended_ = true;
  if (!door_) return;
  process_->kill();
  leash_.call_back(*door_);
  door_ = nullptr;
  config_.reset();
  if (awaited_)
    std::exchange(awaited_, nullptr)->set_value({.failure = fmt::format("{}. {}", why, trim(to_utf8(errors_)))});
  timer_ = nullptr;
}

void ConnectorProcess::end_when_idle() {
  timer_ = context_.loop.after(context_.settings.idle_time, [self = shared_from_this()] {
    self->is_awaited() ? std::shared_ptr(self)->end_when_idle() : std::shared_ptr(self)->stop("was idle");
  });
}

void ConnectorProcess::blocked(const Block& block) {
  if (!block.host.empty())
    blocked_ = fmt::format("Karsa blocked {}, which the connection's settings do not name.", block.host);
}

}  // namespace karsa
