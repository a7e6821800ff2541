#include "features/server/changes.hpp"

#include "features/projects/system.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

using std::chrono::days;

constexpr const char* kChangesId = "settings_changes";
constexpr int64_t kMaxDays = 36'500;
constexpr std::array<std::pair<std::string_view, Duration Settings::*>, 3> kChangeable{
    {{"keep_events_days", &Settings::keep_events},
     {"keep_transcripts_days", &Settings::keep_transcripts},
     {"keep_runs_days", &Settings::keep_runs}}};

struct Configure {
  static constexpr OpInfo info{
      "karsa/server/configure", Access::consent, Mode::write, Base::server,
      "For root: change a setting at once, over karsa.conf. An agent of the System project may ask."};
  Param<std::string> name{"keep_events_days, keep_transcripts_days or keep_runs_days."};
  OptionalParam<int64_t> to{"The new value. Without it, karsa.conf holds again."};

  json::value run(Call& call) const {
    const auto* setting = std::ranges::find_if(kChangeable, [&](const auto& one) { return one.first == *name; });
    if (setting == kChangeable.end())
      fail(Reason::invalid, "only the keep_*_days settings change this way; root sets the others in karsa.conf");
    if (to->value_or(1) < 1 || to->value_or(1) > kMaxDays) fail(Reason::invalid, "{} is 1 to 36,500", *name);
    require_person_or_their_consent(call,
                                    "Only root can approve this. In every project, what is older is deleted for good.");
    if (!call.caller.is_root()) fail(Reason::forbidden, "only root may change the server's settings; use sudo");
    return call.then([file = call.services.layout.settings / "karsa.conf", setting, value = *to]() -> Call::Step {
      return [over = load_settings(file).*setting->second / days(1), setting, value](Call& next) {
        const auto before = find_document(next.tx.db, kChangesId);
        auto changes = before.value_or(Document{kChangesId, {}, "settings"});
        changes.set(setting->first, value ? json::object{{"to", *value}, {"over", over}} : json::value());
        before ? save_document(next.tx, changes) : insert_document(next.tx, changes, next.caller.user);
        return json::object{{setting->first, value.value_or(over)}};
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(Configure, (), (name, to))

}  // namespace

void declare_change_ops(Registry& registry) { registry.add<Configure>(); }

Settings with_changes(Database& db, Settings from_file) {
  const auto changes = find_document(db, kChangesId).value_or(Document{});
  for (const auto& [name, member] : kChangeable) {
    if (changes[name] && days(changes[name]["over"].integer()) == from_file.*member)
      from_file.*member = days(changes[name]["to"].integer());
  }
  return from_file;
}

}  // namespace karsa
