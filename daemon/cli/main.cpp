// karsa: turns the declared commands into a parser, and runs the one that was named.
#include <CLI/CLI.hpp>

#include "cli/command.hpp"

namespace karsa::cli {
namespace {

constexpr int kRefused = 1;
constexpr int kUsage = 2;

void add_argument(CLI::App& app, const Argument& argument) {
  const std::string name(argument.name);
  const std::string help(argument.help);
  if (argument.kind == flag) {
    app.add_flag(name, help);
  } else if (argument.kind == words) {
    // Taken from the leftovers, because CLI11 would split a word such as "[ -f x ]" into a list.
    app.allow_extras()->footer(fmt::format("{}...  {}", name, help));
  } else {
    auto* option = app.add_option(name, help)->type_name("")->required(argument.kind == required);
    if (argument.kind == repeated) option->take_all();
  }
}

std::map<const CLI::App*, const Command*> build_parser(CLI::App& root) {
  std::map<const CLI::App*, const Command*> built;
  for (const auto& command : all_commands()) {
    const auto path = split(command.path, ' ');
    auto* parent = path.size() == 1 ? &root : root.get_subcommand(std::string(path.front()));
    auto* app = parent->add_subcommand(std::string(path.back()), std::string(command.help))->require_subcommand(0, 1);
    for (const auto& argument : command.arguments) add_argument(*app, argument);
    for (const auto& argument : common_arguments()) add_argument(*app, argument);
    built[app] = &command;
  }
  return built;
}

int run(const Command& command, const std::vector<const CLI::App*>& chain,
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
  Invocation invocation(std::move(given));
  return command.run(invocation);
}

int parse_and_run(std::vector<std::string> words_given) {
  CLI::App root("Karsa keeps AI agents working on this server, each as its own OS user in a sandbox.", "karsa");
  root.set_version_flag("--version", "karsa " KARSA_VERSION);
  root.require_subcommand(0, 1);
  const auto built = build_parser(root);
  for (const auto& argument : common_arguments()) add_argument(root, argument);
  const auto dashes = std::ranges::find(words_given, "--");
  const std::vector<std::string> after_dashes(dashes == words_given.end() ? dashes : dashes + 1, words_given.end());
  try {
    root.parse(std::vector<std::string>(std::make_reverse_iterator(dashes), words_given.rend()));
  } catch (const CLI::ParseError& error) {
    return root.exit(error) == 0 ? 0 : kUsage;
  }
  std::vector<const CLI::App*> chain{&root};
  while (!chain.back()->get_subcommands().empty()) chain.push_back(chain.back()->get_subcommands().front());
  if (chain.size() > 1 && built.at(chain.back())->run != nullptr)
    return run(*built.at(chain.back()), chain, after_dashes);
  write_raw(stderr, root.help());
  return kUsage;
}

}  // namespace
}  // namespace karsa::cli

int main(int argc, char** argv) {
  using namespace karsa::cli;
  try {
    return parse_and_run({argv + 1, argv + argc});
  } catch (const UsageError& error) {
    warn(fmt::format("karsa: {}", error.what()));
    return kUsage;
  } catch (const std::exception& error) {
    warn(fmt::format("karsa: {}", error.what()));
    return kRefused;
  }
}
