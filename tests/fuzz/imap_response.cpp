#include "base/error.hpp"
#include "base/utf8.hpp"
#include "connectors/mail/imap_syntax.hpp"
#include "tests/fuzz/targets.hpp"

namespace karsa::fuzz {
namespace {

using namespace connectors::mail;

std::string on_the_wire(const Command& command) { return fmt::format("{}", fmt::join(command.pieces(), "\r\n")); }

}  // namespace

void imap_response(std::string_view bytes) {
  try {
    parse_response(bytes);
  } catch (const Error& error) {
    require(error.reason() == Reason::unavailable, "what is not IMAP is the server's fault");
  }
  const auto name = from_folder_wire(bytes);
  require(to_utf8(name) == name, "a folder's name is UTF-8");
  if (bytes.contains('\0') || name.contains('\0')) return;
  require(from_folder_wire(to_folder_wire(name)) == name, "a folder is found again by its name");
  require(parse_response(on_the_wire(Command("SEARCH").text(bytes))) == json::array{"SEARCH", bytes},
          "any text is one argument of a command");
}

}  // namespace karsa::fuzz
