#include "cli/commands/run_undo.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

std::string shown(JsonView path) { return one_line(path.text(), SIZE_MAX); }

void warn_of(std::string_view heading, JsonView items, const std::function<std::string(JsonView)>& line_of) {
  if (items.items().empty()) return;
  warn(fmt::format("{}:\n  {}", heading, replace_all(lines_of(items, line_of), "\n", "\n  ")));
}

std::string with_reason(JsonView item) { return fmt::format("{} ({})", item["path"].text(), item["why"].text()); }

std::string summary_of(JsonView change) {
  std::vector<std::string> notes;
  if (change["kind"] == "link") notes.emplace_back("link");
  if (change["old_mode"] && change["mode"] && change["old_mode"] != change["mode"].text())
    notes.push_back(fmt::format("mode {} -> {}", change["old_mode"].text(), change["mode"].text()));
  if (change["binary"]) notes.emplace_back("binary or large");
  if (change["not_kept"]) notes.push_back("no copy: " + change["not_kept"].string());
  if (change["by_others"]) notes.emplace_back("probably someone else's change");
  return fmt::format("{:8}{}{}{}{}", change["change"].text(), change["from"] ? shown(change["from"]) + " -> " : "",
                     shown(change["path"]), change["kind"] == "folder" ? "/" : "",
                     notes.empty() ? "" : fmt::format(" ({})", joined(notes, "; ")));
}

void print_patch(JsonView change) {
  const auto patch = change["patch"].text();
  if (patch.empty()) return;
  const auto side = [&](const char* prefix, const char* absent) {
    return change["change"] == absent ? "/dev/null" : prefix + shown(change["path"]);
  };
  say(fmt::format("--- {}\n+++ {}\n{}", side("a/", "added"), side("b/", "removed"),
                  patch.substr(0, patch.size() - (patch.ends_with('\n') ? 1 : 0))));
}

void print_steps(JsonView plan, void (*print)(std::string_view)) {
  for (const JsonView step : plan["steps"].items())
    print(fmt::format("{:8}{}", step["action"].text(), shown(step["path"])));
  if (const auto more = plan["total"].integer() - std::ssize(plan["steps"].items()); more > 0)
    print(fmt::format("and {} more", more));
}

void warn_of_doubts(JsonView plan) {
  warn_of("Overlap", plan["overlaps"], text_of);
  warn_of("Changed while none of the run's tools was at work, so left alone without --all", plan["by_others"], text_of);
  warn_of("Dependencies or build output that it made, left alone", plan["generated"], text_of);
  warn_of("Conflicts, left alone", plan["conflicts"], with_reason);
}

}  // namespace

int show_run_diff(Invocation& invocation) {
  const auto result =
      invocation.call("karsa/run/diff", {{"id", invocation.value("RUN")}, {"stat", invocation.has("--stat")}});
  if (invocation.printed_json(result)) return 0;
  const JsonView diff(result);
  for (const JsonView change : diff["changes"].items()) {
    say(summary_of(change));
    print_patch(change);
  }
  if (diff["total"].integer() == 0) warn("It changed nothing.");
  if (diff["is_cut"].is_true())
    warn(fmt::format("The diff is too long to show in full; it has {}.", counted(diff["total"].integer(), "change")));
  warn_of("These run by themselves", diff["flagged"]["self_running"], text_of);
  warn_of("Your git would obey the hooks and settings in these", diff["flagged"]["repositories"], text_of);
  warn_of("Overlap", diff["overlaps"], text_of);
  warn_of("Not in the snapshots", diff["skipped"], with_reason);
  return 0;
}

int undo_run(Invocation& invocation) {
  const auto call = [&](bool dry_run, bool confirm) {
    return invocation.call("karsa/run/undo", {{"id", invocation.value("RUN")},
                                              {"all", invocation.has("--all")},
                                              {"redo", invocation.has("--redo")},
                                              {"dry_run", dry_run},
                                              {"confirm", confirm}});
  };
  const bool only_looks = invocation.has("--dry-run");
  auto result = call(only_looks || invocation.can_ask(), invocation.has("--yes"));
  const bool asks = !only_looks && !JsonView(result)["applied"].is_true() && JsonView(result)["total"].integer() > 0;
  if (asks) {
    if (!invocation.can_ask()) invocation.printed_json(result);
    print_steps(result, warn);
    warn_of_doubts(result);
    invocation.confirm(fmt::format("Make {}?", counted(JsonView(result)["total"].integer(), "change")));
    result = call(false, true);
  }
  const JsonView done(result);
  const int code = done["conflicts"].items().empty() ? 0 : 1;
  if (invocation.printed_json(result)) return code;
  if (!asks) print_steps(done, say);
  if (!asks || code != 0) warn_of_doubts(done);
  if (done["total"].integer() == 0) {
    say("Nothing was taken back.");
  } else if (!only_looks) {
    say(fmt::format("Took back {}.{}", counted(done["total"].integer(), "change"),
                    invocation.has("--redo") ? "" : " The same command with --redo reverses this."));
  }
  return code;
}

std::string changes_in_brief(JsonView changes) {
  if (changes["no_snapshot"]) return "unknown: its snapshot failed";
  std::vector<std::string> parts;
  for (const auto* verb : {"added", "changed", "removed"}) {
    if (changes[verb]) parts.push_back(fmt::format("{} {}", changes[verb].integer(), verb));
  }
  return joined(parts);
}

}  // namespace karsa::cli
