// karsa: turns the declared commands into a parser, and runs the one that was named.
#include <CLI/CLI.hpp>

#include "cli/command.hpp"
#include "cli/fence.hpp"

namespace karsa::cli {
namespace {

constexpr int kRefused = 1;
constexpr int kUsage = 2;

// Names the words in the usage line.
class WordsFormatter : public CLI::Formatter {
 public:
  explicit WordsFormatter(std::string name) : name_(std::move(name)) {}
  std::string make_usage(const CLI::App* app, std::string path) const override {
    return fmt::format("{} [--] {}...\n", trim(CLI::Formatter::make_usage(app, std::move(path))), name_);
  }

 private:
  std::string name_;
};

// The same command line, for the server.
std::vector<std::string> without_host(const std::vector<std::string>& given) {
  std::vector<std::string> kept;
  for (size_t at = 0; at < given.size(); ++at) {
    if (given[at] == "--host") {
      ++at;
    } else if (!given[at].starts_with("--host=")) {
      kept.push_back(given[at]);
    }
  }
  return kept;
}

void add_argument(CLI::App& app, const Argument& argument) {
  const std::string name(argument.name);
  const std::string help(argument.help);
  if (argument.kind == flag) {
    app.add_flag(name, help);
  } else if (argument.kind == words) {
    // Taken from the leftovers, because CLI11 would split a word such as "[ -f x ]" into a list.
    app.allow_extras()->footer(fmt::format("{}...  {}", name, help))->formatter(std::make_shared<WordsFormatter>(name));
  } else {
    auto* option = app.add_option(name, help)
                       ->type_name(name.starts_with('-') ? "VALUE" : "")
                       ->required(argument.kind == required);
    if (argument.kind == repeated) option->take_all();
  }
}

// Nobody should have to remember which of two words a group uses. Groups that take a name in a verb's place get none.
void add_synonym(CLI::App& app, std::string_view group, std::string_view verb) {
  static const std::map<std::string_view, std::string> kSynonyms{
      {"add", "create"},    {"create", "add"},    {"edit", "update"}, {"update", "edit"},
      {"delete", "remove"}, {"remove", "delete"}, {"list", "ls"},     {"ls", "list"}};
  const auto synonym = kSynonyms.find(verb);
  if (synonym == kSynonyms.end()) return;
  const auto taken = fmt::format("{} {}", group, synonym->second);
  if (std::ranges::none_of(all_commands(), [&](const Command& other) {
        return other.path == taken || (other.path == group && other.run != nullptr);
      }))
    app.alias(synonym->second);
}

// Building the parsers of all commands would take longer than most of them do.
std::map<const CLI::App*, const Command*> build_parser(CLI::App& root, const std::vector<std::string>& words_given) {
  std::map<const CLI::App*, const Command*> built;
  for (const auto& command : all_commands()) {
    const auto path = split(command.path, ' ');
    const bool may_be_meant = std::ranges::contains(words_given, path.front());
    if (!may_be_meant && path.size() > 1) continue;
    auto* parent = path.size() == 1 ? &root : root.get_subcommand(std::string(path.front()));
    auto* app = parent->add_subcommand(std::string(path.back()), std::string(command.help))->require_subcommand(0, 1);
    if (!may_be_meant) continue;
    if (path.size() > 1) add_synonym(*app, path.front(), path.back());
    if (std::ranges::none_of(words_given, [&](const std::string& word) { return app->check_name(word); })) continue;
    for (const auto& argument : command.arguments) add_argument(*app, argument);
    for (const auto& argument : common_arguments()) add_argument(*app, argument);
    built[app] = &command;
  }
  return built;
}

Invocation invocation_of(const Command& command, const std::vector<const CLI::App*>& chain,
                         const std::vector<std::string>& after_dashes) {
  std::map<std::string, std::vector<std::string>, std::less<>> given;
  for (const auto* app : chain) {
    for (const auto* option : app->get_options()) {
      if (option->count() > 0) given[option->get_name()] = option->results();
    }
  }
  const auto rest = std::ranges::find(command.arguments, words, &Argument::kind);
  if (rest == command.arguments.end()) {
    if (!after_dashes.empty()) throw UsageError("this command takes nothing after --");
  } else {
    auto& taken = given[std::string(rest->name)] = chain.back()->remaining();
    for (const auto& word : taken) {
      if (word.size() > 1 && word.starts_with('-'))
        throw UsageError(fmt::format("there is no option {}; put text that starts with - after --", word));
    }
    taken.insert(taken.end(), after_dashes.begin(), after_dashes.end());
  }
  return Invocation(std::move(given));
}

int run_command(const Command& command, Invocation& invocation) try {
  return command.run(invocation);
} catch (const Error& error) {
  invocation.printed_json(to_reply(error));
  throw;
}

int parse_and_run(std::vector<std::string> words_given) {
  CLI::App root("Karsa keeps AI agents working on this server, each as its own OS user in a sandbox.", "karsa");
  root.set_version_flag("--version", "karsa " KARSA_VERSION);
  root.require_subcommand(0, 1);
  const auto built = build_parser(root, words_given);
  for (const auto& argument : common_arguments()) add_argument(root, argument);
  if (!words_given.empty() && words_given.front() == "help") {
    words_given.erase(words_given.begin());
    words_given.emplace_back("--help");
  }
  const auto dashes = std::ranges::find(words_given, "--");
  const std::vector<std::string> after_dashes(dashes == words_given.end() ? dashes : dashes + 1, words_given.end());
  try {
    root.parse(std::vector<std::string>(std::make_reverse_iterator(dashes), words_given.rend()));
  } catch (const CLI::ExtrasError&) {
    warn(fmt::format("karsa: '{}' is not known here.\n", root.remaining(true).front()));
    write_raw(stderr, root.help());
    return kUsage;
  } catch (const CLI::ParseError& error) {
    return root.exit(error) == 0 ? 0 : kUsage;
  }
  std::vector<const CLI::App*> chain{&root};
  while (!chain.back()->get_subcommands().empty()) chain.push_back(chain.back()->get_subcommands().front());
  if (chain.size() == 1 || built.at(chain.back())->run == nullptr) {
    write_raw(stderr, root.help());
    return kUsage;
  }
  const auto& command = *built.at(chain.back());
  auto invocation = invocation_of(command, chain, after_dashes);
  if (const auto& tunnel = invocation.endpoint().tunnel; tunnel && command.place == Place::server)
    return tunnel->run_karsa(without_host(words_given));
  return run_command(command, invocation);
}

int exit_code_of(std::vector<std::string> words_given) try {
  return parse_and_run(std::move(words_given));
} catch (const UsageError& error) {
  warn(fmt::format("karsa: {}", error.what()));
  return kUsage;
} catch (const std::exception& error) {
  warn(fmt::format("karsa: {}", error.what()));
  return kRefused;
}

}  // namespace
}  // namespace karsa::cli

int main(int argc, char** argv) {
  const int code = karsa::cli::exit_code_of({argv + 1, argv + argc});
  karsa::cli::close_fence();
  return code;
}
