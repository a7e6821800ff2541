#include "features/server/reference.hpp"

#include <fmt/format.h>

#include "base/settings.hpp"
#include "base/text.hpp"
#include "features/projects/system.hpp"
#include "features/runs/queue.hpp"
#include "features/runs/turns.hpp"
#include "features/server/changes.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

// The daemon's working folder is that of its assets.
constexpr const char* kManualFolder = "manual";

json::value manual_page(const std::optional<std::string>& wanted) {
  std::map<std::string, fs::path> pages;
  for (const auto& entry : fs::directory_iterator(kManualFolder)) pages.emplace(entry.path().stem(), entry.path());
  json::array contents;
  for (const auto& [name, path] : pages) {
    const auto text = read_file(path);
    if (wanted == name || wanted == name + ".md") return json::object{{"page", name}, {"text", text}};
    contents.push_back(json::object{{"page", name}, {"title", text.substr(2, text.find('\n') - 2)}});
  }
  if (wanted)
    fail(Reason::not_found, "the manual has no page '{}'; leave `page` out to list them", excerpt(*wanted, 60));
  return contents;
}

struct ReadManual {
  static constexpr OpInfo info{"karsa/manual/read", Access::members, Mode::read, Base::server,
                               "A page of Karsa's manual, as `text`; without `page`, the list of pages."};
  OptionalParam<std::string> page{"Such as tasks."};

  json::value run(Call& call) const {
    return call.then(
        [wanted = *page]() -> Call::Step { return [result = manual_page(wanted)](Call& /*call*/) { return result; }; });
  }
};
BOOST_DESCRIBE_STRUCT(ReadManual, (), (page))

// Without npm_registry, whose address may hold a login.
json::object described(const Settings& settings) {
  using std::chrono::days, std::chrono::seconds;
  return {{"max_live_harnesses", settings.max_live_harnesses},
          {"idle_seconds", settings.idle_time / seconds(1)},
          {"drain_seconds", settings.drain_time / seconds(1)},
          {"min_free_memory_mb", settings.min_free_memory_mb},
          {"ca_file", text_or_null(settings.ca_file)},
          {"ingress_listen", text_or_null(settings.ingress_listen)},
          {"public_url", text_or_null(settings.public_url)},
          {"keep_events_days", settings.keep_events / days(1)},
          {"keep_transcripts_days", settings.keep_transcripts / days(1)},
          {"keep_runs_days", settings.keep_runs / days(1)},
          {"max_events_mb", settings.max_events_mb},
          {"max_transcripts_mb", settings.max_transcripts_mb}};
}

struct ReadSettings {
  static constexpr OpInfo info{"karsa/server/settings", Access::members, Mode::read, Base::server,
                               "For people and the System project's agents: the server's `settings` as its `file` and "
                               "karsa/server/configure now give them, and whether "
                               "root has `paused` it."};

  static json::value run(Call& call) {
    require_person_or_system(call);
    return call.then([file = call.services.layout.settings / "karsa.conf"]() -> Call::Step {
      return [file, settings = load_settings(file)](Call& next) {
        return json::object{{"file", file.native()},
                            {"settings", described(with_changes(next.tx.db, settings))},
                            {"paused", is_paused(next.tx.db, {})}};
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(ReadSettings, (), ())

}  // namespace

void declare_reference_ops(Registry& registry) {
  registry.add<ReadManual>();
  registry.add<ReadSettings>();
}

}  // namespace karsa
