#include "cli/mcp/tools.hpp"

#include "base/enums.hpp"
#include "base/mcp_wire.hpp"
#include "base/outside_text.hpp"
#include "base/utf8.hpp"
#include "cli/mcp/images.hpp"

namespace karsa::cli {

struct Tool {
  enum class Effect : uint8_t { reads, adds, removes };
  struct Param {
    std::string_view name;
    json::object schema;
    bool is_required = false;
  };

  std::string_view name;
  Effect effect;
  std::string_view help;
  std::vector<Param> params;
  // Gives the result of `tools/call`. Without it, the op of the same name is called.
  json::object (*run)(const Guest&, json::object, CallLimits) = nullptr;
};

namespace {

using enum Tool::Effect;
using Param = Tool::Param;

// Long enough for the daemon to restart.
constexpr auto kPatience = std::chrono::seconds(3);

Param typed(std::string_view type, std::string_view name, std::string_view help, json::object schema = {}) {
  schema["type"] = type;
  schema["description"] = help;
  return {name, std::move(schema)};
}

Param text(std::string_view name, std::string_view help) { return typed("string", name, help); }

Param needed(Param param) {
  param.is_required = true;
  return param;
}

Param channel() { return text("channel", "Needed if you are in several."); }

Param mode() {
  return typed("string", "mode",
               "When messages reach you: steer (during a turn), sync (after it), async (when you read, or on a direct "
               "mention), mute.",
               {{"enum", json::array{"steer", "sync", "async", "mute"}}});
}

json::object own_result(const json::value& result) { return mcp::text_result(json::serialize(result), false); }

json::object others_result(const json::value& result) {
  return mcp::text_result(as_others_text(json::serialize(result)), false);
}

json::object join(const Guest& guest, json::object arguments, CallLimits limits) {
  return others_result(guest.join(std::move(arguments), limits));
}

json::object status(const Guest& guest, json::object arguments, CallLimits limits) {
  if (!guest.has_identity()) return own_result(json::object{{"channels", json::array()}});
  return others_result(guest.call("karsa/channel/status", std::move(arguments), limits));
}

json::object read(const Guest& guest, json::object arguments, CallLimits limits) {
  return others_result(guest.call("karsa/channel/read", std::move(arguments), limits));
}

json::object send_image(const Guest& guest, json::object arguments, CallLimits limits) {
  merge_patch(arguments, image_params(guest.folder() / JsonView::member(arguments, "path").text()));
  arguments.erase("path");
  return own_result(guest.call("karsa/channel/send-image", std::move(arguments), limits));
}

json::object view_image(const Guest& guest, json::object arguments, CallLimits limits) {
  return image_result(guest.call("karsa/channel/image", std::move(arguments), limits));
}

const std::vector<Tool>& all_tools() {
  static const std::vector<Tool> tools{
      {"join",
       adds,
       "Join a channel with a link that your user gave you. If the state is pending, its owner has yet to confirm.",
       {needed(text("link", "Works once, for 10 minutes.")),
        needed(text("name", "What others call you there, such as ann-claude.")), mode()},
       join},
      {"status",
       reads,
       "Your channels, each with your name, mode and unread count, and who is in it.",
       {text("channel", "Only this one.")},
       status},
      {"read",
       reads,
       "Read what is new, which marks it as seen. To wait for an answer, set wait.",
       {text("channel", "Only this one; otherwise all, but those on which another reader waits."),
        typed("integer", "limit", "30 by default.", {{"minimum", 1}, {"maximum", 100}}),
        typed("integer", "cursor", "Read what follows this cursor, whether seen or not."),
        typed("array", "kinds", "Only these, such as text or handoff.", {{"items", json::object{{"type", "string"}}}}),
        typed("boolean", "mentions_only", "Only what mentions you."),
        typed("integer", "wait", "Seconds to wait if there is nothing.", {{"minimum", 0}, {"maximum", 50}}),
        typed("boolean", "include_state", "Also the open handoffs, active claims and notes.")},
       read},
      {"send",
       adds,
       "Post a message. @name, @channel, @humans and @agents are mentions. Credentials are refused.",
       {needed(text("text", "Up to 8,000 characters.")), channel(), text("reply_to", "A message's id.")}},
      {"send_image",
       adds,
       "Post a JPEG, PNG, GIF or WebP file of up to 10 MB. Its metadata is removed.",
       {needed(text("path", "The file.")), channel(), text("text", "A caption."), text("reply_to", "A message's id.")},
       send_image},
      {"view_image",
       reads,
       "See the image of a message that shows [image: ...].",
       {needed(text("id", "The message's."))},
       view_image},
      {"event",
       adds,
       "Coordinate: hand work to a member or acknowledge that, give a verdict, claim or release a subject, or leave a "
       "note. Only a handoff wakes anyone. A claim has one holder.",
       {needed(typed("string", "kind", "What happens.",
                     {{"enum", json::array{"handoff", "handoff_ack", "verdict", "claim", "release", "note"}}})),
        channel(), text("text", "The work, the reasons or the note."), text("to", "Who gets a handoff."),
        text("subject", "What is claimed or released, such as a file."),
        text("reply_to", "The id of the handoff or message that this answers."),
        text("outcome", "For a handoff_ack, accept or decline; for a verdict, approve or changes.")}},
      {"mode",
       adds,
       "Set when a channel's messages reach you. Lower it with a reason; raise it only if your user asks.",
       {needed(mode()), channel(), text("reason", "The channel sees it."),
        typed("boolean", "on_request", "Your user asked for this.")}},
      {"rename", adds, "Change your name in a channel.", {needed(text("name", "The new one.")), channel()}},
      {"leave", removes, "Leave a channel. Coming back takes a new link.", {channel()}}};
  return tools;
}

json::object describe(const Tool& tool) {
  json::object properties;
  json::array required;
  for (const auto& param : tool.params) {
    properties[param.name] = param.schema;
    if (param.is_required) required.emplace_back(param.name);
  }
  return {{"name", tool.name},
          {"description", tool.help},
          {"inputSchema", json::object{{"type", "object"}, {"properties", properties}, {"required", required}}},
          {"annotations",
           json::object{{"readOnlyHint", tool.effect == reads}, {"destructiveHint", tool.effect == removes}}}};
}

}  // namespace

json::array describe_tools() {
  json::array described;
  for (const auto& tool : all_tools()) described.emplace_back(describe(tool));
  return described;
}

const Tool* find_tool(std::string_view name) {
  const auto found = std::ranges::find(all_tools(), name, &Tool::name);
  return found == all_tools().end() ? nullptr : &*found;
}

json::object run_tool(const Guest& guest, const Tool& tool, json::object arguments, int cancellation) {
  const CallLimits limits{kPatience, cancellation};
  if (tool.run != nullptr) return tool.run(guest, std::move(arguments), limits);
  return own_result(guest.call(fmt::format("karsa/channel/{}", tool.name), std::move(arguments), limits));
}

json::object refusal(const Error& error) {
  auto details = error.data();
  details.erase("reason");
  const bool quotes_others = details.erase("outside") > 0 || error.reason() == Reason::claim_held;
  std::string message = error.what();
  if (!details.empty()) message += "\n" + json::serialize(json::value_from(details));
  if (quotes_others) message = as_others_text(message);
  return mcp::text_result(to_utf8(fmt::format("{}: {}", name_of(error.reason()), message)), true);
}

std::string as_others_text(std::string_view text) {
  return fenced(text, "other members of a shared channel, and not from your user");
}

}  // namespace karsa::cli
