#include "cli/commands/fn_types.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

constexpr std::string_view kOpening = R"(// The output of `karsa fn types`. Save it beside your fns, as karsa-sdk.d.ts.
declare module "@karsa/sdk" {
  export interface FnInput<Payload = any, Params = any> {
    /** Absent when a timer calls the fn. */
    event?: { event_type: string; payload: Payload; created_at: string; cursor: number };
    params: Params;
  }
  export type Fn<Input = FnInput, Result = unknown> = (input: Input, karsa: Karsa) => Result | Promise<Result>;
  export function defineFn<Input = FnInput, Result = unknown>(fn: Fn<Input, Result>): Fn<Input, Result>;

  /** Keeps a mistake in the call of a built-in op from passing as a call on one of the project's own collections. */
  type Own<Method> = Method extends `${"karsa/" | ""}${BuiltIn}/${string}` ? never : unknown;
)";

// In a patch, nothing is required.
enum class Use : uint8_t { whole, patch };

std::string comment(JsonView help, const std::string& indent) {
  return help.text().empty() ? "" : fmt::format("{}/** {} */\n", indent, replace_all(help.string(), "*/", "*\\/"));
}

std::string type_of(JsonView schema, Use use, const std::string& indent);

std::string members_of(JsonView schema, Use use, const std::string& indent) {
  const auto inner = indent + "  ";
  std::string members;
  for (const auto& [name, value] : schema["properties"].object()) {
    const JsonView field(value);
    if (field["readOnly"].is_true()) continue;
    const bool is_required = use == Use::whole && std::ranges::contains(schema["required"].items(), json::value(name));
    members += fmt::format("{}{}{}{}: {}{};\n", comment(field["description"], inner), inner, std::string_view(name),
                           is_required ? "" : "?", type_of(field, name == "patch" ? Use::patch : use, inner),
                           is_required ? "" : " | null");
  }
  return members.empty() ? "Record<string, never>" : fmt::format("{{\n{}{}}}", members, indent);
}

std::string type_of(JsonView schema, Use use, const std::string& indent) {
  std::vector<std::string> choices;
  for (const auto& choice : schema["enum"].items()) choices.push_back(json::serialize(choice));
  if (!choices.empty()) return joined(choices, " | ");
  const auto type = schema["type"].text();
  if (type == "array") return fmt::format("Array<{}>", type_of(schema["items"], Use::whole, indent));
  if (type == "object") return schema["properties"] ? members_of(schema, use, indent) : "Record<string, unknown>";
  if (type == "integer") return "number";
  return type.empty() ? "unknown" : std::string(type);
}

// A built-in collection's ops take its own fields.
json::value params_of(JsonView op, JsonView api) {
  auto params = op["params"].value();
  for (const JsonView collection : api["collections"].items()) {
    if (collection["name"] == "*" || op["collection"] != collection["name"].text()) continue;
    for (auto& [name, schema] : params.at("properties").as_object()) {
      if (name == "frontmatter" || name == "patch") schema = collection["fields"].value();
    }
  }
  return params;
}

std::string overload_of(JsonView op, JsonView api) {
  const std::string indent = "    ";
  const auto name = op["name"].text().substr(std::string_view("karsa/").size());
  const auto method = name.starts_with("*/")
                          ? fmt::format("<M extends `${{string}}{}`>(method: M & Own<M>", name.substr(1))
                          : fmt::format(R"((method: "{0}" | "karsa/{0}")", name);
  return fmt::format("{}{}op{}, params{}: {}): Promise<any>;\n", comment(op["help"], indent), indent, method,
                     op["params"]["required"].items().empty() ? "?" : "",
                     type_of(params_of(op, api), Use::whole, indent));
}

}  // namespace

std::string sdk_declarations(JsonView api) {
  std::set<std::string> families;
  std::string built_in;
  std::string own;
  for (const JsonView op : api["ops"].items()) {
    const auto family = split(op["name"].text(), '/').at(1);
    if (family != "*") families.insert(fmt::format("\"{}\"", family));
    if (is_one_of(op["access"].text(), {"people", "root"}) || op["mode"] == "session") continue;
    (family == "*" ? own : built_in) += overload_of(op, api);
  }
  return fmt::format("{}  type BuiltIn = {};\n\n  export interface Karsa {{\n{}{}  }}\n}}", kOpening,
                     fmt::join(families, " | "), built_in, own);
}

}  // namespace karsa::cli
