#include "features/tools/pinned_tools.hpp"

#include <fmt/format.h>
#include <set>

#include "base/digest.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxTools = 500;
constexpr size_t kMaxToolBytes = size_t{64} * 1024;
constexpr size_t kMaxListBytes = size_t{2} << 20U;
constexpr size_t kMaxNameBytes = 128;
constexpr size_t kMaxQuotedNames = 40;
constexpr std::string_view kHowToChoose = "choose among them with the setting `tools`";

[[noreturn]] void refuse_name(const Document& connection, std::string_view name, std::vector<std::string> known) {
  if (known.size() > kMaxQuotedNames) {
    known.resize(kMaxQuotedNames);
    known.emplace_back("and more");
  }
  fail(Reason::not_found, "{} has no tool '{}'; it has {}", connection.slug(), excerpt(name, 60),
       fmt::join(known, ", "));
}

// Unicode's tags, U+E0000 to U+E0FFF, spell out text that a model reads and a terminal does not show.
std::string without_hidden_text(std::string_view text) {
  constexpr std::string_view kTagStart = "\xF3\xA0";
  constexpr size_t kTagBytes = 4;
  std::string shown;
  for (size_t at = 0; (at = text.find(kTagStart)) != std::string_view::npos;) {
    shown += text.substr(0, at);
    text.remove_prefix(std::min(at + kTagBytes, text.size()));
  }
  return shown.append(text);
}

std::vector<JsonView> chosen_tools(const Document& connection, JsonView offered) {
  std::vector<JsonView> tools(offered.items().begin(), offered.items().end());
  if (!connection["settings"]["tools"]) return tools;
  std::vector<std::string> names;
  names.reserve(tools.size());
  for (const auto tool : tools) names.push_back(tool["name"].string());
  std::set<std::string_view> wanted;
  for (const auto name : split(connection["settings"]["tools"].text(), ',')) {
    if (!std::ranges::contains(names, trim(name))) refuse_name(connection, trim(name), names);
    wanted.insert(trim(name));
  }
  std::erase_if(tools, [&](JsonView tool) { return !wanted.contains(tool["name"].text()); });
  return tools;
}

void check_tools(const std::vector<JsonView>& tools) {
  if (tools.empty()) fail(Reason::invalid, "the server has no tools, and Karsa uses nothing else of it");
  if (tools.size() > kMaxTools)
    fail(Reason::too_large, "the server has {} tools, and a connection at most {}; {}", tools.size(), kMaxTools,
         kHowToChoose);
  std::set<std::string_view> names;
  size_t all_bytes = 0;
  for (const auto tool : tools) {
    const auto name = tool["name"].text();
    const auto bytes = json::serialize(tool.value()).size();
    const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
    if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, is_visible))
      fail(Reason::invalid, "the name of the tool '{}' is not 1 to {} visible ASCII characters; {}", one_line(name, 60),
           kMaxNameBytes, kHowToChoose);
    if (!names.insert(name).second) fail(Reason::invalid, "the server has two tools named {}", name);
    if (bytes > kMaxToolBytes)
      fail(Reason::too_large, "of the server's tools, {} takes over 64 KiB to describe; {}", name, kHowToChoose);
    all_bytes += bytes;
  }
  if (all_bytes > kMaxListBytes)
    fail(Reason::too_large, "the server's tools take over 2 MiB to describe; {}", kHowToChoose);
}

}  // namespace

json::object pin_tools(Database& db, const Document& connection, JsonView found) {
  const auto tools = chosen_tools(connection, found["tools"]);
  check_tools(tools);
  std::map<std::string, std::string> before;
  for (auto rows = db.query("SELECT name, digest FROM connection_tool WHERE connection = ?", {connection.id});
       rows.next();)
    before.emplace(rows.text(0), rows.text(1));
  db.execute("DELETE FROM connection_tool WHERE connection = ?", {connection.id});
  json::array added;
  json::array changed;
  for (const auto tool : tools) {
    const auto name = tool["name"].string();
    const auto description = without_hidden_text(tool["description"].text());
    const auto schema = without_hidden_text(json::serialize(tool["input_schema"].object()));
    const auto digest = sha256(fmt::format("{} {} {}", name, schema, description));
    db.execute("INSERT INTO connection_tool VALUES (?, ?, ?, ?, ?)",
               {connection.id, name, digest, description, schema});
    const auto earlier = before.extract(name);
    if (!earlier || earlier.mapped() != digest) (earlier ? changed : added).emplace_back(name);
  }
  json::array removed;
  for (const auto& entry : before) removed.emplace_back(entry.first);
  return {{"added", added}, {"changed", changed}, {"removed", removed}};
}

std::vector<std::string> tool_names(Database& db, const Document& connection) {
  return db.strings("SELECT name FROM connection_tool WHERE connection = ? ORDER BY rowid", {connection.id});
}

PinnedTool pinned_tool(Database& db, const Document& connection, std::string_view name) {
  auto row = db.query("SELECT description, input_schema FROM connection_tool WHERE connection = ? AND name = ?",
                      {connection.id, name});
  if (!row.next()) refuse_name(connection, name, tool_names(db, connection));
  return {std::string(name), row.string(0), parse_json_or_null(row.text(1))};
}

std::string digest_of_tools(Database& db, const Document& connection) {
  const auto digests =
      db.strings("SELECT digest FROM connection_tool WHERE connection = ? ORDER BY name", {connection.id});
  return sha256(fmt::format("{}", fmt::join(digests, "")));
}

ActionClass class_of_tool(const Document& connection, std::string_view name) {
  for (const JsonView rule : connection["classes"].items()) {
    if (rule["tool"] == name) return enum_named<ActionClass>(rule["class"].text()).value();
  }
  return ActionClass::send;
}

void check_tool_classes(Database& db, const Document& connection) {
  std::set<std::string_view> classed;
  for (const JsonView rule : connection["classes"].items()) {
    if (!rule["tool"] || rule["path"] || rule["method"])
      fail(Reason::invalid, "each of an MCP server's `classes` has a `tool` and a `class`, and no more");
    pinned_tool(db, connection, rule["tool"].text());
    if (!classed.insert(rule["tool"].text()).second)
      fail(Reason::invalid, "`classes` has the tool {} twice", rule["tool"].text());
  }
}

}  // namespace karsa
