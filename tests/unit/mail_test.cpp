#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/mail_address.hpp"
#include "base/utf8.hpp"
#include "connectors/mail/html_text.hpp"
#include "connectors/mail/imap_syntax.hpp"
#include "connectors/mail/letter.hpp"

namespace karsa::connectors::mail {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using Rows = std::vector<std::pair<std::string, std::string>>;

Letter letter_with(std::string_view headers, std::string_view body = "") {
  return read_letter(fmt::format("From: kim@example.org\r\n{}\r\n\r\n{}", headers, body));
}

std::string repeated(std::string_view text, size_t times) {
  std::string whole;
  while (times-- > 0) whole += text;
  return whole;
}

TEST(Mail, HeadersReadInAnyEncoding) {
  for (const auto& [raw, meant] :
       Rows{{"=?utf-8?B?R3LDvMOfZQ==?=", "Grüße"},
            {"=?ISO-8859-1?Q?Gr=FC=DFe_aus?=\r\n =?ISO-8859-1?Q?_K=F6ln?=", "Grüße aus Köln"},
            {"=?utf-8?q?Gr=C3?= =?utf-8?q?=BCn?=", "Grün"},
            {"=?koi8-r?B?8NLJ18XU?=", "Привет"},
            {"=?ISO-2022-JP?B?GyRCRnxLXBsoQg==?=", "日本"},
            {"Grüße 日本", "Grüße 日本"},
            {"\xBBGru\xDF\xAB", "»Gruß«"},
            {"=?iso-8859-1?q?Gr=C3=BCn?=", "Grün"},
            {"=?iso-8859-1?q?5_=80?=", "5 €"},
            {"=?utf-8?q?Gr=FCn?=", "Grün"},
            {"=?no-such-set?q?Gr=C3=BCn?=", "Grün"},
            {"=?utf-8?q?a=0D=0ABcc:_x?=", "a  Bcc: x"}})
    EXPECT_EQ(letter_with("Subject: " + raw).subject, meant) << raw;
}

TEST(Mail, TextReadsUnderRightAndWrongLabels) {
  for (const auto& [label, bytes, meant] :
       std::vector<std::array<std::string, 3>>{{"iso-8859-2", "\xA3\xF3\x64\xBC", "Łódź"},
                                               {"windows-1251", "\xCF\xF0\xE8\xE2\xE5\xF2", "Привет"},
                                               {"windows-1255", "\xF9\xEC\xE5\xED", "שלום"},
                                               {"Shift_JIS", "\x93\xFA\x96\x7B\x87\x40", "日本①"},
                                               {"iso-2022-jp", "\x1B$BF|K\\\x1B(B", "日本"},
                                               {"gb2312", "\xD6\xD0\xCE\xC4\xE9\x46", "中文镕"},
                                               {"ks_c_5601-1987", "\xC7\xD1\xB1\xDB", "한글"},
                                               {"utf-16", std::string("\xFF\xFEH\0\xE9\0", 6), "Hé"},
                                               {"iso-8859-1", "\x93quoted\x94 \x80", "“quoted” €"},
                                               {"iso-8859-1", "Grüße", "Grüße"},
                                               {"us-ascii", "Grüße", "Grüße"},
                                               {"utf-8", "Gr\xFC\xDF\x65", "Grüße"},
                                               {"utf-8", "Grüße, Köln \xFF", "Grüße, Köln \xEF\xBF\xBD"},
                                               {"unknown-8bit", "caf\xE9", "café"}}) {
    EXPECT_EQ(letter_with("Content-Type: text/plain; charset=" + label, bytes).text, meant) << label;
  }
  EXPECT_EQ(letter_with("Content-Transfer-Encoding: quoted-printable", "a=\r\nb =C3=A9\r\nc").text, "ab é\nc");
  EXPECT_EQ(letter_with("Content-Type: text/html", "<meta charset='koi8-r'><p>\xF0\xD2\xC9").text, "При");
}

TEST(Mail, HtmlReadsAsAPersonSeesIt) {
  for (const auto& [html, text] :
       Rows{{"<html><head><title>t</title><style>p{}</style></head><body><p>One\n two</p><p>Caf&eacute;&nbsp;&#8364;",
             "One two\n\nCafé €"},
            {"a<br>b<script>x()</script><span style='DISPLAY: none'>hidden</span> <b>c</b>d", "a\nb cd"},
            {"<a href='https://example.org/a?b=1&amp;c'>Pay</a> <a href='https://x.example'>https://x.example</a>",
             "Pay (https://example.org/a?b=1&c) https://x.example"},
            {"<ul><li>a<li>b</ul><table><tr><td>1<td>2<tr><td>3<td><img alt=4></table>", "- a\n- b\n1\t2\n3\t[4]"},
            {"<pre>a\n  b</pre>", "a\n  b"},
            {"<meta charset=iso-8859-1><div>é</div>", "é"},
            {"<html><body>a</body></html><p>footer</p>", "a\n\nfooter"},
            {"", ""}})
    EXPECT_EQ(html_to_text(html), text) << html;
  EXPECT_EQ(html_to_text(repeated("<div>", 5000) + "deep"), "deep");
  EXPECT_THAT(html_to_text(std::string(size_t{3} << 20U, ' ') + "late"), EndsWith("2 MiB of its HTML were read.]"));
}

TEST(Mail, PartsBecomeOneTextAndAttachments) {
  const auto letter = letter_with("Content-Type: multipart/mixed; boundary=a", R"(--a
Content-Type: multipart/alternative; boundary=b

--b

Your program cannot show this.
--b
Content-Type: text/html

<p>The offer</p>
--b--
--a
Content-Type: application/pdf
Content-Disposition: attachment; filename*=utf-8''..%2F%C3%9Cber%0A.pdf
Content-Transfer-Encoding: base64

AAEC
--a

The footer
--a
Content-Type: message/rfc822

From: lee@example.org
Subject: =?utf-8?q?=C3=A9?=

Inner
--a--
)");
  EXPECT_EQ(letter.text, "The offer\n\nThe footer");
  ASSERT_EQ(letter.attachments.size(), 2);
  EXPECT_EQ(letter.attachments[0].name, "Über .pdf");
  EXPECT_EQ(letter.attachments[0].bytes, std::string("\0\1\2", 3));
  EXPECT_FALSE(text_of(letter.attachments[0]));
  EXPECT_THAT(text_of(letter.attachments[1]).value_or(""), EndsWith("Subject: é\n\nInner"));
  EXPECT_THAT(letter_with("Content-Type: multipart/mixed; boundary=a", "No parts").text, "No parts");
}

TEST(Mail, AddressesAreBareAndThreadsAreKnown) {
  const auto letter = letter_with(
      "To: \"Lee, A.\" <lee@example.org>, Team: a@example.org, b@bücher.example;\r\nIn-Reply-To: <a@x> (note)\r\n"
      "Auto-Submitted: auto-replied");
  EXPECT_THAT(letter.to, ElementsAre("lee@example.org", "a@example.org", "b@xn--bcher-kva.example"));
  EXPECT_THAT(letter.references, ElementsAre("a@x"));
  EXPECT_TRUE(letter.is_automatic);
  EXPECT_FALSE(letter_with("Auto-Submitted: no").is_automatic);
}

// One that ended the reader would keep all later mail from being announced.
TEST(Mail, MalformedMailIsStillRead) {
  for (const auto* unit : {":", "a:", "(", "<", "\"", "=?", "a@b,", "\xFF", "@"}) {
    const auto letter = letter_with(fmt::format("Subject: {0}\r\nTo: {0}\r\nDate: {0}", repeated(unit, 8000)), "text");
    EXPECT_EQ(letter.text, "text") << unit;
    EXPECT_EQ(to_utf8(letter.subject), letter.subject);
    EXPECT_LE(letter.subject.size(), 1000);
    EXPECT_LE(letter.to.size(), 100);
  }
  // As much of a header as is fetched for an announcement.
  for (const auto* unit : {":", "a:"})
    EXPECT_EQ(letter_with("To: " + repeated(unit, 32768 / std::string_view(unit).size()), "text").text, "text");
  std::string nested;
  for (int depth = 0; depth < 3000; ++depth)
    nested += fmt::format("Content-Type: multipart/mixed; boundary=b{0}x\r\n\r\n--b{0}x\r\n", depth);
  EXPECT_EQ(read_letter("Subject: deep\r\n" + nested).subject, "deep");
  EXPECT_EQ(read_letter("").text, "");
}

TEST(Mail, ImapKeepsTextApartFromSyntax) {
  EXPECT_THAT(Command("A").text("x\"\\").text("1\r\n2").syntax("B").pieces(),
              ElementsAre(R"(A "x\"\\" {4})", "1\r\n2 B"));
  EXPECT_EQ(
      json::serialize(parse_response("1 FETCH (FLAGS () BODY[HEADER.FIELDS (TO)]<0> {3}\r\n)\"( X \"a\\\"\")\r\n")),
      R"j(["1","FETCH",["FLAGS",[],"BODY[HEADER.FIELDS (TO)]<0>",")\"(","X","a\""]])j");
  for (const auto* bad : {"(", ")", "\"a", "{9}\r\nab", "{x"}) EXPECT_THROW(parse_response(bad), Error) << bad;
  EXPECT_NO_THROW(parse_response(std::string(31, '(') + std::string(31, ')')));
  EXPECT_THROW(parse_response(std::string(32, '(') + std::string(32, ')')), Error);
  for (const auto& [name, wire] : Rows{{"台北/日本語", "&U,BTFw-/&ZeVnLIqe-"}, {"R&D", "R&-D"}, {"😀", "&2D3eAA-"}}) {
    EXPECT_EQ(to_folder_wire(name), wire);
    EXPECT_EQ(from_folder_wire(wire), name);
  }
  EXPECT_EQ(from_folder_wire("R&D"), "R&D");
}

TEST(Mail, OnlyPlainAddressesAreSentTo) {
  EXPECT_NO_THROW(require_mail_address("to", "o'neil+shop@mail.example.org"));
  for (const auto* bad : {"", "kim", "@x", "kim@", "a@b@c", "a b@x", "a@x, b@x", "a%y@x", "\"a\"@x", "a@x\n", "a..b@x",
                          "k@exаmple.org", "=?utf-8?q?a?=@x"})
    EXPECT_THROW(require_mail_address("to", bad), Error) << bad;
}

}  // namespace
}  // namespace karsa::connectors::mail
