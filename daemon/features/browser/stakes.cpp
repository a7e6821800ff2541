#include "features/browser/stakes.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "features/browser/words.hpp"

namespace karsa {
namespace {

using namespace browser_words;

// A longer label is a headline, such as "How to pay your bill".
constexpr size_t kMaxCommandWords = 4;
constexpr size_t kMaxCommandBytes = 36;
constexpr Stake kHarmless{ActionClass::change, "it only moves about the site"};

bool any_entry(std::string_view list, auto test) {
  return std::ranges::any_of(split(list, '|'), [&](std::string_view entry) { return test(trim(entry)); });
}

bool mentions(std::string_view words, std::string_view list) {
  const auto padded = fmt::format(" {} ", words);
  return any_entry(list, [&](std::string_view entry) {
    // From Devanagari on, where words are not set apart or take endings.
    if (static_cast<unsigned char>(entry.front()) >= 0xE0) return words.contains(entry);
    return padded.contains(entry.ends_with('*') ? fmt::format(" {}", entry.substr(0, entry.size() - 1))
                                                : fmt::format(" {} ", entry));
  });
}

bool is_among(std::string_view words, std::string_view list) {
  return any_entry(list, [&](std::string_view entry) { return entry == words; });
}

std::string words_of_address(std::string_view part) {
  auto words = to_lower(part);
  std::ranges::replace_if(words, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');
  return words;
}

std::string_view below_host(std::string_view url) {
  return url.substr(std::min(url.find_first_of("/?#", url.find("//") + 2), url.size()));
}

bool has_object(std::string_view url) {
  return below_host(url.substr(0, url.find('#'))).find_first_of("?0123456789") != std::string_view::npos;
}

bool has_field(JsonView target, auto test) { return std::ranges::any_of(target["fields"].items(), test); }

bool has_payment_fields(JsonView target) {
  return has_field(target, [](JsonView field) { return mentions(field["words"].text(), kPaymentFields); });
}

bool searches(JsonView field) { return field["type"] == "search" || is_among(field["name"].text(), kQueryFields); }

bool is_filled_in(JsonView field) {
  return !field["value"].text().empty() && !searches(field) && !is_one_of(field["type"].text(), {"hidden", "select"});
}

// Such as "Next page", "3" or "›". An icon without a name could be anything.
bool is_paging(JsonView target) {
  auto words = target["words"].string();
  if (words.empty()) return is_among(target["label"].text(), kPagingSigns);
  if (target["names_an_amount"].is_true()) return false;
  std::erase_if(words, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return trim(words).empty() || is_among(trim(replace_all(words, "  ", " ")), kPaging);
}

// A GET form that searches or filters.
bool is_query(JsonView target) {
  const auto form = target["form"];
  const auto is_personal = [](JsonView field) {
    return is_one_of(field["type"].text(), {"password", "email", "tel", "textarea", "file"});
  };
  if ((form && form["method"] != "get") || has_field(target, is_personal) || has_payment_fields(target) ||
      mentions(target["words"].text(), kActing) ||
      (form && mentions(words_of_address(below_host(form["action"].text())), kActingAddresses)))
    return false;
  // Beside a search field, a button with other words may do other things.
  const bool is_neutral = target["role"] != "button" || target["words"].text().empty() ||
                          is_among(target["words"].text(), kGoing) || is_paging(target);
  return mentions(target["words"].text(), kSearching) ||
         (is_neutral && (target["is_in_search"].is_true() || has_field(target, searches)));
}

Stake stake_of_submitting(JsonView target) {
  const auto pays = [](std::string_view why) { return Stake{ActionClass::finance, why}; };
  if (mentions(target["words"].text(), kPaying)) return pays("its label speaks of paying");
  if (target["names_an_amount"].is_true()) return pays("its label names an amount");
  if (has_payment_fields(target)) return pays("its form has payment fields");
  const auto address = target["form"] ? target["form"]["action"] : target["href"];
  if (mentions(target["hints"].text(), kPayingAddresses) ||
      mentions(words_of_address(below_host(address.text())), kPayingAddresses))
    return pays("its name or its address speaks of paying");
  if (mentions(target["amount_words"].text(), kCharges)) return pays("the page shows a sum to pay");
  if (target["question"]) return pays("the page will ask about a figure");
  return {ActionClass::send, target["submits"].is_true() ? "it submits a form" : "Karsa cannot tell what it does"};
}

bool is_plain_link(JsonView target) {
  const auto words = target["words"].text();
  const bool is_command = words.size() <= kMaxCommandBytes && split(words, ' ').size() <= kMaxCommandWords;
  const auto url = target["href"].text();
  // Dressed as a button, and about one thing, such as an invoice.
  if (mentions(target["hints"].text(), kButtonNames) && has_object(url) && !is_paging(target)) return false;
  return !target["is_scripted"].is_true() && stake_of_address(url).kind == ActionClass::change &&
         !(is_command && (mentions(words, kActing) || mentions(words, kPaying)));
}

bool is_harmless(JsonView target, Gesture gesture) {
  if (gesture == Gesture::escape) return true;
  const auto role = target["role"].text();
  const auto words = target["words"].text();
  const bool submits = target["submits"].is_true() && target["form"]["method"] != "dialog";
  if (submits || (gesture == Gesture::enter && role == "field")) return is_query(target) && !mentions(words, kPaying);
  if (role == "field" && !target["form"]) return true;
  // A script could submit a GET form at a change, and only other requests are held back.
  if (is_one_of(role, {"field", "select", "checkbox", "radio"}))
    return !target["is_scripted"].is_true() || target["form"]["method"] == "post" || is_query(target);
  if (target["href"]) return is_plain_link(target);
  if (mentions(words, kPaying) || mentions(words, kActing) || target["question"]) return false;
  if (is_one_of(role, {"tab", "disclosure", "option"})) return true;
  // In a checkout or a questionnaire, "Next" may be the last step.
  if (is_paging(target))
    return !has_field(target, is_filled_in) && stake_of_submitting(target).kind == ActionClass::send;
  return is_among(words, kRetreating) || (mentions(words, kSearching) && is_query(target));
}

}  // namespace

Stake stake_of(JsonView target, Gesture gesture) {
  if (is_harmless(target, gesture)) return kHarmless;
  const auto stake = stake_of_submitting(target);
  const bool is_priced = target["is_beside_an_amount"].is_true() && !mentions(target["words"].text(), kGathering);
  return stake.kind == ActionClass::send && is_priced ? Stake{ActionClass::finance, "a price stands beside it"} : stake;
}

// An address acts on something, so a word alone, as in /docs/delete, is not enough.
Stake stake_of_address(std::string_view url) {
  const auto rest = below_host(url.substr(0, url.find('#')));
  const auto path = without_query(rest);
  const auto query = rest.substr(path.size());
  const auto is_a_command = [](std::string_view part) { return std::ranges::count(part, '-') < 2; };
  std::string words;
  for (const auto segment : split(path, '/')) {
    if (is_a_command(segment)) words += " " + words_of_address(segment);
  }
  for (const auto pair : split(query.substr(query.empty() ? 0 : 1), '&')) {
    const auto name = to_lower(pair.substr(0, pair.find('=')));
    words += " " + words_of_address(is_among(name, kCommandFields) ? pair : name);
  }
  if (!has_object(url) || !mentions(words, kActingAddresses)) return kHarmless;
  return {mentions(words, kPayingAddresses) ? ActionClass::finance : ActionClass::send, "its address names an action"};
}

}  // namespace karsa
