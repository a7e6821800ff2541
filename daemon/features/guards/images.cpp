#include "features/guards/images.hpp"

#include "base/base64.hpp"
#include "base/image_types.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/channels/posts.hpp"
#include "features/chores/chores.hpp"
#include "features/files/new_file.hpp"
#include "features/guards/credentials.hpp"
#include "features/guards/detection.hpp"
#include "features/guards/guards.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxNameBytes = 80;
constexpr int64_t kMaxBytesPerChannel = int64_t{1} << 30U;

// Its sender chooses it, and it ends up in prompts, shell lines and folders. So it is one word, and ends in what it is.
std::string harmless_name(std::string_view given, const ImageType& type) {
  std::string name(first_bytes(printable(given.substr(given.find_last_of("/\\") + 1)), kMaxNameBytes));
  for (char& letter : name) {
    if (!guards::is_in_name(letter) && !guards::is_among(letter, ".-") && static_cast<unsigned char>(letter) < 0x80U)
      letter = '_';
  }
  name.erase(0, name.find_first_not_of(".-"));
  const auto extension = replace_all(to_lower(fs::path(name).extension().native()), ".jpeg", ".jpg");
  return extension == type.extension ? name : fmt::format("{}{}", name.empty() ? "image" : name, type.extension);
}

std::string in_words(JsonView image) {
  return fmt::format("[image: {}, {}x{}]", image["name"].text(), image["width"].integer(), image["height"].integer());
}

Condition images_of(const Document& holder) {
  return in_collection(holder.project, "file")
      .also(field_is(holder.collection == "chat" ? "_chat_id" : "_message_id", holder.id));
}

void require_room_in(Database& db, const Document& chat) {
  const auto stored = db.integer(
      "SELECT sum(frontmatter ->> '$.size') FROM document WHERE project = ? AND collection = 'file' AND "
      "frontmatter ->> '$._chat_id' = ?",
      {chat.project, chat.id});
  if (stored >= kMaxBytesPerChannel)
    fail(Reason::too_large, "{} holds 1 GiB of images; delete some of their messages", channel_name(chat));
}

struct SendImage {
  static constexpr OpInfo info{
      "karsa/channel/send-image", Access::members, Mode::write, Base::server,
      "Post a JPEG, PNG, GIF or WebP image of up to 10 MB, without its EXIF, GPS and XMP data. "
      "It reads as `[image: name, WxH]`. Gives `{id, channel, kind}`."};
  OptionalParam<std::string> channel{kChannelHelp};
  Param<std::string> name{"The file's name."};
  Param<std::string> data{"Its bytes, in base64."};
  OptionalParam<std::string> text{"What to say with it."};
  OptionalParam<std::string> reply_to{"The message that it answers."};

  json::value run(Call& call) const {
    const auto author = place_of(call, *channel);
    if (!call.caller.is_person()) refuse_credentials(*name);
    const auto caption = trim(text->value_or("")).empty() ? "" : channel_text(call, **text) + "\n";
    auto message = draft_post(call, author, MessageKind::text, caption, *reply_to);
    require_room_in(call.tx.db, get_document(call.tx.db, author.chat.str()));
    return call.then([&services = call.services, message, name = *name, data = *data]() -> Call::Step {
      const auto bytes = from_base64(data);
      const auto type = image_type_of(bytes);
      const auto clean = services.host.clean_image(bytes);
      const auto file = std::make_shared<NewFile>(services.layout.files());
      file->append(clean.bytes);
      file->sync();
      const json::object image{{"id", file->id()},
                               {"name", harmless_name(name, type)},
                               {"mime_type", type.mime_type},
                               {"width", clean.width},
                               {"height", clean.height},
                               {"size", std::ssize(clean.bytes)}};
      return [message, image, file](Call& next) {
        next.before_reply([file] { file->keep(); });
        return post(next, message, image);
      };
    });
  }

  static json::value post(Call& call, Document message, const json::value& image) {
    // The author may have been removed meanwhile, or the channel archived.
    const auto author = place_of(call, message["chat_id"].string());
    call.project = open_chat_of(call.tx.db, author).project;
    const JsonView fields = image;
    Document file{fields["id"].string(),
                  call.project,
                  "file",
                  {{"name", fields["name"].text()},
                   {"size", fields["size"].integer()},
                   {"_chat_id", author.chat.str()},
                   {"_message_id", message.id}}};
    stamp_cause(call.tx.cause, file);
    insert_document(call.tx, file, author.user);
    message.body += in_words(image);
    message.frontmatter["_images"].emplace_array().push_back(image);
    post_text(call, author, message);
    return as_posted(call.tx.db, message);
  }
};
BOOST_DESCRIBE_STRUCT(SendImage, (), (channel, name, data, text, reply_to))

struct GetImage {
  static constexpr OpInfo info{
      "karsa/channel/image", Access::members, Mode::write, Base::server,
      "The image of a post: `{name, mime_type, width, height, size, data}`, with `data` in base64."};
  OptionalParam<std::string> id{"The message; by default the channel's latest with an image."};
  OptionalParam<std::string> channel{kChannelHelp};

  json::value run(Call& call) const {
    const auto message = find_post(call);
    if (message["_images"].items().empty()) fail(Reason::not_found, "{} has no image", message.id);
    auto image = JsonView(message["_images"].items().front()).object();
    const auto path = call.services.layout.files() / JsonView::member(image, "id").text();
    image["id"] = message.id;
    for (const auto* stamp : {"_outside", "_authors"}) {
      if (message[stamp] && call.caller.is_agent()) image[stamp] = message[stamp].value();
    }
    return call.then([image, path]() mutable -> Call::Step {
      image["data"] = to_base64(read_file(path));
      return [image = std::move(image)](Call& next) mutable {
        if (image.contains("_outside")) next.outside_source = "an image that was posted in a shared channel";
        next.is_confidential = true;
        return json::value(std::move(image));
      };
    });
  }

  // A post from before the caller's time, or in another channel, does not exist as far as it can tell.
  Document find_post(Call& call) const {
    auto& db = call.tx.db;
    const auto chats = db.strings("SELECT chat FROM channel_post WHERE message = ?", {id->value_or("")});
    if (*id && (chats.empty() || (call.caller.is_guest && !find_member(db, ChatId(chats.front()), call.caller.user))))
      fail(Reason::not_found, "your channels have no message '{}'", excerpt(**id, 60));
    const auto reader = place_of(call, *id ? chats.front() : *channel);
    const auto chat = get_document(db, reader.chat.str());
    call.project = chat.project;
    const auto latest = list_documents(db, {.where = images_of(chat), .descending = true, .limit = 1});
    const auto wanted = id->value_or(latest.empty() ? "" : latest.front()["_message_id"].string());
    if (db.integer("SELECT 1 FROM channel_post WHERE message = ? AND seq >= ?", {wanted, reader.first_post}) == 0)
      fail(Reason::not_found, "{} has no such image", channel_name(chat));
    return get_document(db, wanted);
  }
};
BOOST_DESCRIBE_STRUCT(GetImage, (), (id, channel))

}  // namespace

void declare_guard_ops(Registry& registry) {
  registry.add<SendImage>();
  registry.add<GetImage>();
}

std::string images_in_words(const Document& message) {
  std::string text;
  for (const auto& image : message["_images"].items()) {
    if (const auto words = in_words(image); !message.body.contains(words)) text += "\n" + words;
  }
  return text;
}

void delete_images_of(Call& call, const Document& holder) {
  if (!holder["_images"] && !is_channel(holder)) return;
  for (const auto& file : list_documents(call.tx.db, {images_of(holder)})) {
    add_chore(call, ChoreKind::file, file);
    delete_document(call.tx, file);
  }
}

}  // namespace karsa
