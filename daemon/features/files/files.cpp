#include "features/files/files.hpp"

#include <fcntl.h>

#include "base/fd.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "features/chores/chores.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxAttached = 50;
constexpr size_t kPageBytes = size_t{64} * 1024;

const Collection& files() {
  static const Collection collection{
      .name = "file",
      .id_prefix = "file",
      .help = "A file of up to 1 GiB. PUT <base>/files?name=NAME stores one, and GET <base>/files/ID gives its bytes.",
      .fields = {{.name = "name", .help = "Its name, without a folder.", .stamped = true},
                 {.name = "size", .type = JsonType::integer, .help = "In bytes.", .stamped = true}},
      // A channel's images are for its members, who get them through their messages.
      .visible =
          [](const Call& call) {
            return in_collection(call.project, "file").also({field_sql("_chat_id") + " IS NULL"});
          },
      .remove =
          [](Call& call, const Document& file) {
            add_chore(call, ChoreKind::file, file);
            return delete_plainly(call, file);
          }};
  return collection;
}

struct PutFile {
  static constexpr OpInfo info{"karsa/file/put", Access::members, Mode::session, Base::project,
                               "What PUT <base>/files calls once the bytes are on the disk."};
  Param<std::string> id{"The id that they were stored under."};
  Param<std::string> name{"The file's name."};
  Param<int64_t> size{"Its size."};

  json::value run(Call& call) const {
    if (name->empty() || name->size() > NAME_MAX || name->contains('/') || is_one_of(*name, {".", ".."}) ||
        *name != one_line(*name, SIZE_MAX))
      fail(Reason::invalid, "a file's `name` is one line of up to 255 bytes of UTF-8, without a slash");
    Document file{*id, call.project, "file", {{"name", *name}, {"size", *size}}};
    stamp_cause(call.tx.cause, file);
    return insert_plainly(call, {std::move(file), {}});
  }
};
BOOST_DESCRIBE_STRUCT(PutFile, (), (id, name, size))

struct ReadFile {
  static constexpr OpInfo info{
      "karsa/file/read", Access::members, Mode::read, Base::project,
      "Up to 64 KiB of a file, as text: the file, with that as its `body`, and `next_offset` unless it is the end."};
  Param<std::string> id{"The file."};
  OptionalParam<int64_t> offset{"In bytes; 0 by default."};

  json::value run(Call& call) const {
    auto file = files().find(call, *id);
    const auto from = offset->value_or(0);
    if (from < 0) fail(Reason::invalid, "`offset` cannot be negative");
    return call.then([file, from, path = call.services.layout.files() / file.id]() mutable -> Call::Step {
      std::string bytes(kPageBytes + 4, '\0');
      const Fd stored(check(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + file.id));
      bytes.resize(
          static_cast<size_t>(check(::pread(stored.get(), bytes.data(), bytes.size(), from), "read " + file.id)));
      // Bytes that are no text may have no place to cut at.
      const auto page = bytes.substr(0, std::max(first_bytes(bytes, kPageBytes).size(), kPageBytes - 3));
      file.body = to_utf8(page);
      auto result = to_json(file);
      if (from + std::ssize(page) < file["size"].integer()) result.as_object()["next_offset"] = from + std::ssize(page);
      return [result](Call& /*call*/) { return result; };
    });
  }
};
BOOST_DESCRIBE_STRUCT(ReadFile, (), (id, offset))

}  // namespace

void declare_file_ops(Registry& registry) {
  declare_collection(registry, files());
  registry.add<PutFile>();
  registry.add<ReadFile>();
}

void settle_files(const Call& call, Document& document) {
  const auto named = document["files"].strings();
  if (named.size() > kMaxAttached) fail(Reason::too_large, "`files` has at most {}", kMaxAttached);
  json::array ids;
  for (const auto& reference : named) {
    const auto file = files().find(call, reference);
    ids.emplace_back(file.id);
    stamp_cause({.outside = file["_outside"].is_true()}, document);
  }
  document.set("files", ids.empty() ? json::value() : json::value(ids));
}

}  // namespace karsa
