#include "connectors/mail/letter.hpp"

#include <fmt/format.h>

#include "base/file_content.hpp"
#include "base/mail_address.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "connectors/mail/charsets.hpp"
#include "connectors/mail/html_text.hpp"
#include "connectors/mail/mime.hpp"

namespace karsa::connectors::mail {
namespace {

constexpr size_t kMaxAddresses = 100;
constexpr size_t kMaxAddressBytes = 320;
constexpr size_t kMaxHeaderBytes = 1000;
constexpr size_t kMaxNameBytes = 200;
constexpr int kLastYear = 9999;

std::string header_text(const char* decoded, size_t limit) {
  auto text = mend_latin1(string_or_empty(decoded));
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return std::string(trim(first_bytes(text, limit)));
}

std::string header(GMimeMessage* message, const char* name, size_t limit = kMaxHeaderBytes) {
  return header_text(::g_mime_object_get_header(GMIME_OBJECT(message), name), limit);
}

// In a word that is labelled UTF-8 and is not, GMime would put question marks. As Latin-1, its bytes come through.
std::string subject_of(GMimeMessage* message) {
  auto* found = ::g_mime_header_list_get_header(::g_mime_object_get_header_list(GMIME_OBJECT(message)), "Subject");
  if (found == nullptr) return "";
  const auto raw = taken(::g_mime_utils_header_unfold(::g_mime_header_get_raw_value(found)));
  const auto relabelled = replace_all(replace_all(raw, "=?utf-8?", "=?latin1?"), "=?UTF-8?", "=?latin1?");
  const auto bytes =
      convert(taken(::g_mime_utils_header_decode_text(nullptr, relabelled.c_str())), "UTF-8", "ISO-8859-1");
  const auto usual = string_or_empty(::g_mime_header_get_value(found));
  const bool has_lost_letters = bytes && std::ranges::count(usual, '?') > std::ranges::count(*bytes, '?');
  return header_text((has_lost_letters ? decode_text(*bytes, "utf-8") : usual).c_str(), kMaxHeaderBytes);
}

struct People {
  std::vector<std::string> addresses;
  std::vector<std::string> names;

  // Groups do not nest in RFC 5322. GMime lets them, as deep as a stranger likes.
  void add(InternetAddressList* list, bool is_in_a_group = false) {
    for (int at = 0; at < ::internet_address_list_length(list) && addresses.size() < kMaxAddresses; ++at) {
      auto* one = ::internet_address_list_get_address(list, at);
      if (INTERNET_ADDRESS_IS_GROUP(one)) {
        if (!is_in_a_group) add(::internet_address_group_get_members(INTERNET_ADDRESS_GROUP(one)), true);
        continue;
      }
      // In ASCII, so that no domain passes for another.
      const auto address = string_or_empty(::internet_address_mailbox_get_idn_addr(INTERNET_ADDRESS_MAILBOX(one)));
      addresses.emplace_back(first_bytes(to_utf8(address), kMaxAddressBytes));
      names.push_back(header_text(::internet_address_get_name(one), kMaxNameBytes));
    }
  }
};

People people_in(GMimeMessage* message, GMimeAddressType field) {
  People people;
  people.add(::g_mime_message_get_addresses(message, field));
  return people;
}

std::vector<std::string> ids_in(const std::string& header) {
  std::vector<std::string> ids;
  for (const auto piece : split(header, '<')) {
    const auto id = piece.substr(0, piece.find('>'));
    if (id.size() < piece.size() && is_message_id(id)) ids.emplace_back(id);
  }
  return ids;
}

void read_headers(GMimeMessage* message, Letter& letter) {
  if (const auto from = people_in(message, GMIME_ADDRESS_TYPE_FROM); !from.addresses.empty()) {
    letter.from = to_lower(from.addresses.front());
    letter.from_name = from.names.front();
  }
  const auto to = people_in(message, GMIME_ADDRESS_TYPE_TO);
  letter.to = to.addresses;
  letter.to_in_full = fmt::format("{} {}", fmt::join(to.names, " "), fmt::join(to.addresses, " "));
  letter.cc = people_in(message, GMIME_ADDRESS_TYPE_CC).addresses;
  letter.bcc = people_in(message, GMIME_ADDRESS_TYPE_BCC).addresses;
  letter.reply_to = people_in(message, GMIME_ADDRESS_TYPE_REPLY_TO).addresses;
  letter.subject = subject_of(message);
  if (auto* date = ::g_mime_message_get_date(message); date != nullptr && ::g_date_time_get_year(date) < kLastYear)
    letter.date = Time(std::chrono::seconds(::g_date_time_to_unix(date)));
  if (const auto id = string_or_empty(::g_mime_message_get_message_id(message)); is_message_id(id))
    letter.message_id = id;
  letter.references = ids_in(header(message, "References", SIZE_MAX));
  if (letter.references.empty()) letter.references = ids_in(header(message, "In-Reply-To"));
  letter.is_automatic = !is_one_of(to_lower(header(message, "Auto-Submitted")), {"", "no"}) ||
                        is_one_of(to_lower(header(message, "Precedence")), {"bulk", "list", "junk"}) ||
                        !header(message, "List-Id").empty();
}

std::string type_of(GMimeObject* part) {
  const auto type = taken(::g_mime_content_type_get_mime_type(::g_mime_object_get_content_type(part)));
  return to_lower(header_text(type.c_str(), kMaxNameBytes));
}

std::string file_name(const char* given) {
  const auto name = header_text(given, SIZE_MAX);
  const auto plain = one_line(name.substr(name.find_last_of("/\\") + 1), SIZE_MAX);
  return plain == "." || plain == ".." ? "" : std::string(last_bytes(plain, kMaxNameBytes));
}

Attachment content_of(GMimeObject* part) {
  const char* name = ::g_mime_object_get_content_disposition_parameter(part, "filename");
  return {.name = file_name(name != nullptr ? name : ::g_mime_object_get_content_type_parameter(part, "name")),
          .type = type_of(part),
          .charset = string_or_empty(::g_mime_object_get_content_type_parameter(part, "charset")),
          .bytes = bytes_from([&](GMimeStream* stream) {
            if (GMIME_IS_MESSAGE_PART(part)) {
              if (auto* inner = ::g_mime_message_part_get_message(GMIME_MESSAGE_PART(part)))
                ::g_mime_object_write_to_stream(GMIME_OBJECT(inner), nullptr, stream);
            } else if (auto* content = ::g_mime_part_get_content(GMIME_PART(part))) {
              ::g_mime_data_wrapper_write_to_stream(content, stream);
            }
          })};
}

bool is_meant_as_attachment(GMimeObject* part) {
  return to_lower(string_or_empty(::g_mime_object_get_disposition(part))) == "attachment";
}

// Returns the part's text, and adds what is not text to the attachments. GMime bounds how deep parts nest.
std::string read_part(GMimeObject* part, std::vector<Attachment>& attachments) {
  if (part == nullptr) return "";
  if (!GMIME_IS_MULTIPART(part)) {
    auto content = content_of(part);
    if (is_one_of(content.type, {"text/plain", "text/html"}) && content.name.empty() && !is_meant_as_attachment(part))
      return std::string(trim(text_of(content).value()));
    if (content.name.empty())
      content.name = fmt::format("part-{}{}", attachments.size() + 1, content.type == "message/rfc822" ? ".eml" : "");
    attachments.push_back(std::move(content));
    return "";
  }
  const bool are_alternatives = type_of(part) == "multipart/alternative";
  std::string text;
  for (int at = 0; at < ::g_mime_multipart_get_count(GMIME_MULTIPART(part)); ++at) {
    const auto more = read_part(::g_mime_multipart_get_part(GMIME_MULTIPART(part), at), attachments);
    if (more.empty()) continue;
    // The last alternative is the one that people see; the plain one is often a stub.
    if (are_alternatives) text.clear();
    text += (text.empty() ? "" : "\n\n") + more;
  }
  // Where its boundary never came, this is all there is.
  if (::g_mime_multipart_get_count(GMIME_MULTIPART(part)) == 0)
    return with_plain_lines(decode_text(string_or_empty(::g_mime_multipart_get_prologue(GMIME_MULTIPART(part))), ""));
  return text;
}

}  // namespace

Letter read_letter(std::string_view raw) {
  start_gmime();
  Letter letter;
  const auto parser = owned(::g_mime_parser_new_with_stream(stream_of(raw).get()));
  const auto message = owned(::g_mime_parser_construct_message(parser.get(), nullptr));
  if (!message) {
    letter.text = with_plain_lines(decode_text(raw, ""));
    return letter;
  }
  read_headers(message.get(), letter);
  letter.text = read_part(::g_mime_message_get_mime_part(message.get()), letter.attachments);
  return letter;
}

std::optional<std::string> text_of(const Attachment& attachment) {
  const auto& [name, type, charset, bytes] = attachment;
  if (type == "text/html") return html_to_text(decode_text(bytes, charset.empty() ? charset_in_html(bytes) : charset));
  if (type == "message/rfc822") {
    const auto inner = read_letter(bytes);
    return fmt::format("From: {}\nTo: {}\nDate: {}\nSubject: {}\n\n{}", inner.from, fmt::join(inner.to, ", "),
                       inner.date ? to_timestamp(*inner.date) : "", inner.subject, inner.text);
  }
  if (!type.starts_with("text/") && (bytes.find('\0') != std::string::npos || to_utf8(bytes) != bytes))
    return std::nullopt;
  return with_plain_lines(decode_text(bytes, charset));
}

}  // namespace karsa::connectors::mail
