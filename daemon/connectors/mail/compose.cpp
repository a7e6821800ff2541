#include "connectors/mail/compose.hpp"

#include <fmt/format.h>

#include "base/base64.hpp"
#include "base/file_content.hpp"
#include "base/ids.hpp"
#include "base/text.hpp"
#include "connectors/mail/mime.hpp"

namespace karsa::connectors::mail {
namespace {

// In base64 and with its frame, this much stays within the 75 letters of an encoded word.
constexpr size_t kWordBytes = 39;

constexpr std::array<std::pair<std::string_view, const char*>, 13> kTypes{{{".txt", "text/plain"},
                                                                           {".md", "text/markdown"},
                                                                           {".csv", "text/csv"},
                                                                           {".html", "text/html"},
                                                                           {".ics", "text/calendar"},
                                                                           {".json", "application/json"},
                                                                           {".pdf", "application/pdf"},
                                                                           {".zip", "application/zip"},
                                                                           {".png", "image/png"},
                                                                           {".jpg", "image/jpeg"},
                                                                           {".jpeg", "image/jpeg"},
                                                                           {".gif", "image/gif"},
                                                                           {".webp", "image/webp"}}};

auto part_with(std::string_view type, std::string_view bytes, GMimeContentEncoding encoding) {
  const auto halves = split(type, '/');
  auto part = owned(::g_mime_part_new_with_type(std::string(halves[0]).c_str(), std::string(halves[1]).c_str()));
  ::g_mime_part_set_content(
      part.get(),
      owned(::g_mime_data_wrapper_new_with_stream(stream_of(bytes).get(), GMIME_CONTENT_ENCODING_DEFAULT)).get());
  ::g_mime_part_set_content_encoding(part.get(), encoding);
  if (halves[0] == "text" && ::g_utf8_validate(bytes.data(), std::ssize(bytes), nullptr) != 0)
    ::g_mime_object_set_content_type_parameter(GMIME_OBJECT(part.get()), "charset", "utf-8");
  return part;
}

auto attachment_of(JsonView file) {
  const auto name = to_lower(file["name"].text());
  const auto* known = std::ranges::find_if(kTypes, [&](const auto& entry) { return name.ends_with(entry.first); });
  auto part = part_with(known != kTypes.end() ? known->second : "application/octet-stream",
                        from_base64(file["base64"].text()), GMIME_CONTENT_ENCODING_BASE64);
  ::g_mime_part_set_filename(part.get(), file["name"].string().c_str());
  return part;
}

void set_content(GMimeMessage* message, JsonView params) {
  auto body = with_plain_lines(params["body"].text());
  if (!body.ends_with('\n')) body += '\n';
  const auto text = part_with("text/plain", body, GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE);
  if (params["files"].items().empty()) return ::g_mime_message_set_mime_part(message, GMIME_OBJECT(text.get()));
  const auto whole = owned(::g_mime_multipart_new_with_subtype("mixed"));
  ::g_mime_multipart_add(whole.get(), GMIME_OBJECT(text.get()));
  for (const JsonView file : params["files"].items()) {
    const auto part = attachment_of(file);
    ::g_mime_multipart_add(whole.get(), GMIME_OBJECT(part.get()));
  }
  ::g_mime_message_set_mime_part(message, GMIME_OBJECT(whole.get()));
}

void set_raw_header(GMimeMessage* message, const char* name, const std::vector<std::string>& lines) {
  ::g_mime_object_set_header(GMIME_OBJECT(message), name, "", nullptr);
  ::g_mime_header_set_raw_value(
      ::g_mime_header_list_get_header(::g_mime_object_get_header_list(GMIME_OBJECT(message)), name),
      fmt::format(" {}\n", fmt::join(lines, "\n ")).c_str());
}

// GMime passes on what looks like an encoded word, and the reader would then see other words than the card showed.
void set_subject(GMimeMessage* message, std::string_view subject) {
  if (!subject.contains("=?")) return ::g_mime_message_set_subject(message, std::string(subject).c_str(), "utf-8");
  std::vector<std::string> words;
  while (!subject.empty()) {
    const auto word = first_bytes(subject, kWordBytes);
    words.push_back(fmt::format("=?utf-8?b?{}?=", to_base64(word)));
    subject.remove_prefix(word.size());
  }
  set_raw_header(message, "Subject", words);
}

void set_thread(GMimeMessage* message, std::vector<std::string> references) {
  if (references.empty()) return;
  for (auto& id : references) id = fmt::format("<{}>", id);
  set_raw_header(message, "In-Reply-To", {references.back()});
  set_raw_header(message, "References", references);
}

void add_recipients(GMimeMessage* message, GMimeAddressType field, JsonView addresses) {
  for (const auto& address : addresses.strings())
    ::g_mime_message_add_mailbox(message, field, nullptr, address.c_str());
}

std::string serialized(GMimeMessage* message) {
  const std::unique_ptr<GMimeFormatOptions, decltype(&::g_mime_format_options_free)> options(
      ::g_mime_format_options_new(), ::g_mime_format_options_free);
  ::g_mime_format_options_set_newline_format(options.get(), GMIME_NEWLINE_FORMAT_DOS);
  return bytes_from(
      [&](GMimeStream* stream) { ::g_mime_object_write_to_stream(GMIME_OBJECT(message), options.get(), stream); });
}

}  // namespace

Composed compose(const std::string& address, const std::string& name, JsonView params) {
  start_gmime();
  Composed composed{.message_id = fmt::format("{}@{}", random_text(26), split(address, '@').back())};
  const auto message = owned(::g_mime_message_new(TRUE));
  const std::unique_ptr<GDateTime, decltype(&::g_date_time_unref)> now(::g_date_time_new_now_utc(),
                                                                       ::g_date_time_unref);
  ::g_mime_message_set_date(message.get(), now.get());
  ::g_mime_message_set_message_id(message.get(), composed.message_id.c_str());
  ::g_mime_message_add_mailbox(message.get(), GMIME_ADDRESS_TYPE_FROM, name.empty() ? nullptr : name.c_str(),
                               address.c_str());
  add_recipients(message.get(), GMIME_ADDRESS_TYPE_TO, params["to"]);
  add_recipients(message.get(), GMIME_ADDRESS_TYPE_CC, params["cc"]);
  set_subject(message.get(), params["subject"].text());
  set_thread(message.get(), params["references"].strings());
  set_content(message.get(), params);
  composed.for_others = serialized(message.get());
  add_recipients(message.get(), GMIME_ADDRESS_TYPE_BCC, params["bcc"]);
  composed.for_us = serialized(message.get());
  return composed;
}

}  // namespace karsa::connectors::mail
