// karsa file …
#include <fcntl.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"
#include "cli/local_file.hpp"

namespace karsa::cli {
namespace {

constexpr size_t kPieceBytes = size_t{256} * 1024;
constexpr uintmax_t kMaxFileBytes = uintmax_t{1} << 30U;

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char letter : text) encoded += fmt::format("%{:02X}", letter);
  return encoded;
}

std::string files_path(Invocation& invocation) { return invocation.endpoint().base(invocation.project()) + "/files"; }

Fd open_source(const std::string& path) {
  if (path == "-") return Fd(check(::dup(STDIN_FILENO), "read standard input"));
  if (fs::is_directory(path)) fail(Reason::invalid, "{} is a folder; pack it into one file first", path);
  if (fs::is_regular_file(path) && fs::file_size(path) > kMaxFileBytes)
    fail(Reason::too_large, "{} is larger than 1 GiB", path);
  return Fd(check(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path));
}

int put(Invocation& invocation) {
  const auto path = invocation.value("FILE");
  const auto name = invocation.has("--name") ? invocation.value("--name")
                    : path == "-"            ? "stdin"
                                             : fs::path(path).filename().string();
  const auto source = open_source(path);
  const auto target = fmt::format("{}?name={}", files_path(invocation), percent_encoded(name));
  HttpClient http(invocation.endpoint());
  http.send_in_pieces("PUT", target, [&] {
    std::string piece(kPieceBytes, '\0');
    const auto size = retry_interrupted([&] { return ::read(source.get(), piece.data(), piece.size()); });
    piece.resize(static_cast<size_t>(check(size, "read " + path)));
    return piece;
  });
  const auto file = result_of(http.receive());
  return invocation.report(file, JsonView(file)["id"].text());
}

// `open` gives the descriptor to write to. It is called only once the daemon has agreed.
void download(Invocation& invocation, JsonView file, const OpenFile& open) {
  HttpClient http(invocation.endpoint());
  http.send("GET", fmt::format("{}/{}", files_path(invocation), file["id"].text()), "");
  auto piece = http.receive_head();
  const auto out = open();
  const bool is_shown = ::isatty(out.get()) != 0;
  for (auto left = file["frontmatter"]["size"].integer(); left > 0; piece.clear()) {
    if (piece.empty()) piece = http.read_some();
    if (piece.empty())
      fail(Reason::unavailable, "the connection ended {} short of the file's end", counted(left, "byte"));
    write_all(out.get(), is_shown ? printable(piece) : piece, "write the file");
    left -= std::ssize(piece);
  }
}

// The stored name may be an agent's choice, and a file such as .bash_profile would be run.
fs::path destination_of(const Invocation& invocation, JsonView file) {
  fs::path given = invocation.value("PATH");
  if (!given.empty() && !fs::is_directory(given)) return given;
  const auto name = fs::path(file["frontmatter"]["name"].text()).filename();
  if (name.string().starts_with('.'))
    fail(Reason::invalid, "its name, {}, is that of a hidden file; give the PATH to save it as", name.string());
  return given / name;
}

int get(Invocation& invocation) {
  const bool to_stdout = invocation.value("PATH") == "-";
  if (to_stdout && invocation.has("--json")) throw UsageError("the file and --json cannot both go to standard output");
  const auto file = get_named(invocation, "file", "ID");
  if (to_stdout) {
    download(invocation, file, [] { return Fd(check(::dup(STDOUT_FILENO), "write standard output")); });
    return 0;
  }
  const auto path = destination_of(invocation, file);
  save_file(invocation, path, [&](const OpenFile& open) { download(invocation, file, open); });
  return invocation.report(file, fmt::format("Saved {}.", path.string()));
}

int list(Invocation& invocation) {
  return print_list(invocation, json::value(invocation.list_all("file")), {"FILE", "BYTES", "ADDED", "NAME"},
                    [](JsonView file) -> Row {
                      const auto fields = file["frontmatter"];
                      return {file["id"].string(), text_of(fields["size"]), age_of(fields["_created_at"]),
                              fields["name"].string()};
                    });
}

int remove(Invocation& invocation) { return delete_named(invocation, "file", "ID", "name"); }

}  // namespace

Commands file_commands() {
  const Argument file{"ID", required, "The file's id, or the start of it"};
  return {{"file", "Files that tasks and messages can name"},
          {"file put",
           "Store a file of up to 1 GiB, and print its id",
           {{"FILE", required, "Its path; - reads standard input"}, {"--name", optional, "The name to store it under"}},
           put},
          {"file get",
           "Save a stored file; it asks before it overwrites",
           {file, {"PATH", optional, "A file or folder, or - for standard output; its own name, here, by default"}},
           get},
          {"file list", "List the stored files", {}, list},
          {"file delete", "Delete a stored file", {file}, remove}};
}

}  // namespace karsa::cli
