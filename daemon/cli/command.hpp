// How a command is declared: as plain data, from which parsing, --help and the reference derive.
#pragma once

#include <map>

#include "cli/client.hpp"
#include "cli/terminal.hpp"

namespace karsa::cli {

struct Argument {
  // `words` takes all the positional arguments that are left, and whatever follows `--`.
  enum class Kind : uint8_t { flag, optional, required, repeated, words };
  std::string_view name;  // "--app" or "-f,--follow" for an option, "HANDLE" for a positional one
  Kind kind;
  std::string_view help;
};

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One run of a command: its arguments, and its line to the daemon.
class Invocation {
 public:
  explicit Invocation(std::map<std::string, std::vector<std::string>, std::less<>> given) : given_(std::move(given)) {}

  // Options go by their long name.
  bool has(std::string_view name) const { return !values(name).empty(); }
  const std::vector<std::string>& values(std::string_view name) const;
  std::string value(std::string_view name) const { return has(name) ? values(name).back() : ""; }
  // The same as JSON; null if it was not given.
  json::value param(std::string_view name) const { return has(name) ? json::value(value(name)) : json::value(); }
  // Null if it was not given.
  json::value number(std::string_view name) const;
  json::value number_or(std::string_view name, int64_t otherwise) const {
    return has(name) ? number(name) : json::value(otherwise);
  }
  // Null if it was not given.
  json::value decimal(std::string_view name) const;
  // JSON, given as it is or through `-`. Null if it was not given.
  json::value parsed(std::string_view name) const;
  // The values that are not empty.
  json::array list(std::string_view name) const;
  // Values of the form NAME=VALUE, as members. An empty VALUE is null, which a patch reads as "remove".
  json::object pairs(std::string_view name) const;

  const Endpoint& endpoint();
  // From --project, KARSA_PROJECT, the working folder, or the last one chosen.
  const std::string& project();
  json::value call(std::string_view method, json::object params = {});
  json::value call_server(std::string_view method, json::object params = {});
  json::value call_in(std::string_view project, std::string_view method, json::object params = {});
  // Every page of a list.
  json::array list_all(std::string_view collection, json::object params = {});

  // With --json, prints the result and returns true.
  bool printed_json(const json::value& result) const;
  // Prints the result with --json, and otherwise the text.
  int report(const json::value& result, std::string_view text) const;
  // Returns if --yes was given or the person agrees.
  void confirm(std::string_view question) const;
  bool can_ask() const { return !has("--yes") && is_terminal(stdin); }

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> given_;
  std::optional<Endpoint> endpoint_;
  std::optional<HttpClient> http_;
  std::string project_;
};

// With --host, a command that works on the server's own files is run there.
enum class Place : uint8_t { anywhere, server };

struct Command {
  std::string_view path;  // such as "agent create"
  std::string_view help;
  std::vector<Argument> arguments;
  int (*run)(Invocation&) = nullptr;  // null for a mere group
  Place place = Place::anywhere;
};

using Commands = std::vector<Command>;
using enum Argument::Kind;

// Those that every command takes.
const std::vector<Argument>& common_arguments();
const Commands& all_commands();

// `-` stands for standard input.
std::string text_argument(const std::string& given);
// Without what an editor may add: a byte order mark, and carriage returns.
std::string as_typed(std::string_view saved);
std::string rpc_body(std::string_view method, json::object params);

}  // namespace karsa::cli
