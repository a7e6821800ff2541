#include "cli/commands/manual.hpp"

#include <fmt/format.h>

#include "cli/command.hpp"

namespace karsa::cli {
namespace {

std::string roff(std::string_view text) {
  return "\\&" + replace_all(replace_all(std::string(text), "\\", "\\e"), "-", "\\-");
}

std::string man_entries(const std::vector<Argument>& arguments) {
  std::string text;
  for (const auto& argument : arguments) {
    const bool takes_value = argument.name.starts_with('-') && argument.kind != flag;
    text += fmt::format(".TP\n\\fB{}\\fR{}\n{}.\n", roff(replace_all(std::string(argument.name), ",", ", ")),
                        takes_value ? " \\fIVALUE\\fR" : "", roff(argument.help));
  }
  return text;
}

struct Choice {
  std::string word;
  std::string_view help;
};

// What can follow each command: its subcommands and its long options. The key of the top level is "".
std::map<std::string, std::vector<Choice>> choices_by_command() {
  std::map<std::string, std::vector<Choice>> choices;
  const auto add_options = [&](std::string_view path, const std::vector<Argument>& arguments) {
    for (const auto& argument : arguments) {
      if (argument.name.starts_with('-'))
        choices[std::string(path)].push_back({std::string(split(argument.name, ',').back()), argument.help});
    }
  };
  add_options("", common_arguments());
  for (const auto& command : all_commands()) {
    const auto path = split(command.path, ' ');
    choices[std::string(path.size() == 1 ? "" : path.front())].push_back({std::string(path.back()), command.help});
    add_options(command.path, command.arguments);
    add_options(command.path, common_arguments());
  }
  return choices;
}

// Defines _karsa_choices, which sets `choices` for the words typed so far. bash and zsh both read it.
std::string choices_function(std::string (*spell)(const Choice&)) {
  std::string cases;
  std::vector<std::string> known;
  for (const auto& [path, choices] : choices_by_command()) {
    std::vector<std::string> spelled;
    std::ranges::transform(choices, std::back_inserter(spelled), spell);
    cases += fmt::format("    '{}') choices=({}) ;;\n", path, fmt::join(spelled, " "));
    if (!path.empty()) known.push_back(fmt::format("'{}'", path));
  }
  return fmt::format(
      "_karsa_choices() {{\n  local word named=\n  for word; do\n    case ${{named:+$named }}$word in {}) "
      "named=${{named:+$named }}$word ;; esac\n  done\n"
      "  case $named in\n{}  esac\n}}\n",
      fmt::join(known, "|"), cases);
}

std::string without_quotes(std::string_view help) { return replace_all(std::string(help), "'", "’"); }

}  // namespace

std::string man_page() {
  std::string text =
      ".TH KARSA 1 \"\" \"karsa " KARSA_VERSION
      "\"\n.SH NAME\nkarsa \\- keep AI agents working on a server, each in a sandbox\n"
      ".SH SYNOPSIS\n.B karsa\n.I COMMAND\n.RI [ ARGUMENT ]...\n.SH OPTIONS\nEvery command takes these.\n" +
      man_entries(common_arguments()) + ".SH COMMANDS\n";
  for (const auto& command : all_commands()) {
    if (command.run != nullptr)
      text +=
          fmt::format(".SS karsa {}\n{}.\n{}", roff(command.path), roff(command.help), man_entries(command.arguments));
  }
  return text +
         ".SH EXIT STATUS\n0 on success, 1 if it was refused or failed, and 2 on a usage error.\n.SH ENVIRONMENT\n" +
         man_entries({{"KARSA_HOST", flag, "The same as --host"},
                      {"KARSA_PROJECT", flag, "The same as --project"},
                      {"KARSA_SOCKET", flag, "The daemon's socket, if it is not /run/karsa/karsa.sock"},
                      {"NO_COLOR", flag, "If set, nothing is coloured"}}) +
         ".SH FILES\n" +
         man_entries(
             {{"/etc/karsa/karsa.conf", flag, "The settings"}, {"/usr/share/karsa/manual", flag, "The manual"}});
}

std::string bash_completion() {
  return choices_function([](const Choice& choice) { return choice.word; }) + R"(_karsa() {
  local choices
  _karsa_choices "${COMP_WORDS[@]:1:COMP_CWORD-1}"
  mapfile -t COMPREPLY < <(compgen -W "${choices[*]}" -- "$2" | if [[ $2 == -* ]]; then cat; else grep -v ^-; fi)
}
complete -o default -F _karsa karsa
)";
}

std::string zsh_completion() {
  return "#compdef karsa\n" + choices_function([](const Choice& choice) {
           return fmt::format("'{}:{}'", choice.word, without_quotes(choice.help));
         }) +
         R"(local -a choices
_karsa_choices "${(@)words[2,CURRENT-1]}"
[[ $PREFIX == -* ]] || choices=("${(@)choices:#-*}")
_describe karsa choices || _files
)";
}

std::string fish_completion() {
  std::string text;
  std::vector<std::string> known;
  for (const auto& [path, choices] : choices_by_command()) {
    known.push_back(fmt::format("'{}'", path));
    for (const auto& choice : choices) {
      text += fmt::format("complete -c karsa -n '__karsa_at \"{}\"' {} -d '{}'\n", path,
                          choice.word.starts_with('-') ? "-l " + choice.word.substr(2) : "-f -a " + choice.word,
                          without_quotes(choice.help));
    }
  }
  return fmt::format(
      "function __karsa_at\n  set -l named\n  for word in (commandline -opc)[2..]\n    if contains -- (string join ' ' "
      "-- $named $word) {}\n"
      "      set -a named $word\n    end\n  end\n  test \"$named\" = \"$argv[1]\"\nend\n{}",
      fmt::join(known, " "), text);
}

}  // namespace karsa::cli
