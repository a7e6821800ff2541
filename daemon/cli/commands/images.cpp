// karsa chat send-image and karsa chat image.
#include "cli/mcp/images.hpp"

#include "base/base64.hpp"
#include "cli/commands/commands.hpp"
#include "cli/local_file.hpp"

namespace karsa::cli {
namespace {

// A guest that came by a link has channels, and no project.
json::value call_channel(Invocation& invocation, std::string_view method, json::object params) {
  return invocation.endpoint().token.empty() ? invocation.call(method, std::move(params))
                                             : invocation.call_server(method, std::move(params));
}

int send_image(Invocation& invocation) {
  auto params = image_params(invocation.value("FILE"));
  params["channel"] = invocation.value("CHAT");
  params["text"] = text_argument(invocation.value("TEXT"));
  params["reply_to"] = invocation.param("--reply-to");
  const auto posted = call_channel(invocation, "karsa/channel/send-image", std::move(params));
  return invocation.report(posted, JsonView(posted)["id"].text());
}

int save_image(Invocation& invocation) {
  const auto which = invocation.value("ID");
  fs::path path = invocation.value("PATH");
  if (path == "-" && (invocation.has("--json") || is_terminal(stdout)))
    throw UsageError("the image can go to standard output only alone, and not to a terminal");
  auto image = call_channel(invocation, "karsa/channel/image", {{which.starts_with("msg_") ? "id" : "channel", which}});
  const auto bytes = from_base64(JsonView(image)["data"].text());
  if (path == "-") {
    write_all(STDOUT_FILENO, bytes, "write the image");
    return 0;
  }
  if (path.empty() || fs::is_directory(path)) path /= fs::path(JsonView(image)["name"].text()).filename();
  save_file(invocation, path, [&](const OpenFile& open) { write_all(open().get(), bytes, "write " + path.string()); });
  image.as_object().erase("data");
  return invocation.report(image, fmt::format("Saved {}.", path.string()));
}

}  // namespace

Commands image_commands() {
  return {{"chat send-image",
           "Post an image in a channel, without its EXIF and GPS data",
           {{"CHAT", required, "The channel"},
            {"FILE", required, "A JPEG, PNG, GIF or WebP image of up to 10 MB"},
            {"TEXT", optional, "What to say with it"},
            {"--reply-to", optional, "The message that it answers"}},
           send_image},
          {"chat image",
           "Save the image of a post; it asks before it overwrites",
           {{"ID", required, "The message's id, or a channel for its latest image"},
            {"PATH", optional, "A file or folder, or - for standard output; its own name, here, by default"}},
           save_image}};
}

}  // namespace karsa::cli
