#include "features/teams/destructive.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "base/text.hpp"

namespace karsa {
namespace {

using Words = std::span<const std::string>;

class Vocabulary {
 public:
  explicit Vocabulary(std::string_view words) {
    for (const auto word : split(words, ' ')) words_.insert(word);
  }
  bool has(std::string_view word) const { return words_.contains(word); }
  // In the singular or the plural.
  bool names(std::string_view word) const {
    return has(word) || (word.ends_with('s') && has(word.substr(0, word.size() - 1))) ||
           (word.ends_with("es") && has(word.substr(0, word.size() - 2)));
  }
  bool is_in(Words words) const {
    return std::ranges::any_of(words, [&](const std::string& word) { return has(word); });
  }

 private:
  std::set<std::string_view> words_;
};

struct Language {
  Vocabulary verbs{
      "delete remove drop truncate zap bin scrap trash terminate prune empty clear flush discard overwrite ditch torch "
      "axe dispose rid toss chuck unpublish mass-delete bulk-delete batch-delete hard-delete force-delete "
      "force-remove"};
  // Whatever they are done to.
  Vocabulary drastic{"wipe purge destroy erase nuke shred obliterate expunge eradicate decommission deprovision"};
  Vocabulary with_particle{"tear blow throw clean kill rip burn toss"};
  Vocabulary particles{"down away out up off"};
  Vocabulary prepositions{"to from in on at around after before when if so for with and that should"};
  Vocabulary doing{
      "deleting removing dropping wiping purging destroying erasing truncating nuking shredding scrapping terminating "
      "pruning emptying "
      "clearing flushing discarding overwriting rewriting tearing blowing"};
  Vocabulary done{
      "deleted removed dropped wiped purged destroyed erased truncated nuked shredded scrapped terminated pruned "
      "emptied cleared flushed "
      "overwritten rewritten torn blown gone"};
  Vocabulary precious{
      "database db table schema column row record data dataset bucket volume disk drive partition snapshot backup dump "
      "archive branch tag history "
      "remote upstream origin repo repository repositories cluster namespace instance vm server node vpc stack "
      "environment infrastructure deployment zone "
      "account user customer tenant order queue topic indices collection registry artifact release storage warehouse "
      "production prod staging "
      "directory directories folder upload log mailbox workspace everything redis keyspace pvc stash stashes secret "
      "store resource"};
  Vocabulary slight{
      "import comment line cast note function method variable dependency dependencies statement whitespace code "
      "parameter argument flag option "
      "test assertion check typo helper class field label button box buffer slate todo warning reference mention "
      "section sentence paragraph link "
      "call wrapper prefix suffix me support requirement print output string filter selection form ticket docs "
      "documentation readme query logic lookup connection lock pointer view page filter limit retry temp dev browser "
      "extra redundant"};
  Vocabulary many{"all every each entire whole"};
  Vocabulary pronouns{"it them those these that they both"};
  // After one of these, a plain verb is an order.
  Vocabulary openers{
      ", and then but so or please pls kindly just now you let's also first next finally simply should must can could "
      "ahead go "
      "permanently completely force hard mass bulk manually immediately do get quickly"};
  // And after "to", with one of these before it.
  Vocabulary before_to{
      "need needs have you time free sure forget remember is want like ok okay got fine clear approved cleared"};
  Vocabulary before_doing{"mind with by start begin about try finish handle of keep"};
  Vocabulary wishes{"need needs should must want wants like please ensure sure get have has is are ought"};
  Vocabulary refusals{
      "don't dont not never avoid without rather instead nobody no stop mustn't shouldn't won't can't cannot"};
  // Before an act, these make a sentence a report, a question or a description.
  Vocabulary describers{
      "i i'll i've i'm we've ran did was were had why what whether how does who when whenever if it it's that which "
      "script job function method test tests "
      "endpoint button handler document explain describe implement add write block blocks prevent reject rejects warn "
      "mention hook already yesterday accidentally someone"};
  // Before "you", these make it a question or a case.
  Vocabulary hedges{"did didn't before unless whenever when"};
  Vocabulary address{"you please pls kindly you're your"};
  Vocabulary commands{
      "force-push force-with-lease dropdb flushall flushdb filter-repo filter-branch --prune=now -delete --delete "
      "db:drop db:reset db:wipe "
      "migrate:fresh wipefs mkfs mkfs.ext4 mkfs.xfs lvremove dropdatabase dropdatabase() deletemany "
      "terminate-instances"};
};

const Language& english() {
  static const Language language;
  return language;
}

// No rule looks further than this, which keeps the time in step with the length.
constexpr size_t kReach = 24;

Words before(Words words, size_t at, size_t count = kReach) { return words.first(at).last(std::min(at, count)); }
Words after(Words words, size_t at, size_t count = kReach) {
  return words.subspan(at + 1, std::min(words.size() - at - 1, count));
}

Words since_last(Words words, std::initializer_list<std::string_view> breaks) {
  const auto last =
      std::find_if(words.rbegin(), words.rend(), [&](const std::string& word) { return is_one_of(word, breaks); });
  return words.last(static_cast<size_t>(last - words.rbegin()));
}

// In lower case. A comma or a colon is the word ",", and a sentence ends with the word ".".
std::vector<std::string> words_of(std::string_view message) {
  auto text = replace_all(replace_all(to_lower(message), "’", "'"), "—", " , ");
  text = replace_all(replace_all(std::move(text), "\n", " . "), "&&", " , ");
  std::ranges::replace_if(
      text,
      [](char letter) {
        return contains("`\"\t\r()", {&letter, 1});
      },
      ' ');
  std::vector<std::string> words;
  for (auto word : split(text, ' ')) {
    word.remove_prefix(std::min(word.find_first_not_of("'*"), word.size()));
    const auto end = word.find_last_not_of(".!?;,:'*") + 1;
    if (end > 0) words.emplace_back(word.starts_with('@') || word == "-" ? "," : word.substr(0, end));
    if (word.find_first_of(".!?;", end) != std::string_view::npos) {
      words.emplace_back(".");
    } else if (word.find_first_of(",:", end) != std::string_view::npos) {
      words.emplace_back(",");
    }
  }
  return words;
}

bool is_command(Words words, size_t at) {
  const auto& word = words[at];
  const auto rest = after(words, at, 6);
  const auto takes = [&](std::initializer_list<std::string_view> options) {
    return std::ranges::any_of(rest, [&](const std::string& next) { return is_one_of(next, options); });
  };
  if (word == "push")
    return takes({"--force", "-f", "--force-with-lease", "--mirror", "-d", "force", "over"}) ||
           std::ranges::any_of(rest,
                               [](const std::string& next) { return next.starts_with('+') || next.starts_with(':'); });
  if (word == "force") return !rest.empty() && is_one_of(rest.front(), {"push", "update", "it"});
  if (word == "rm" || word == "rb") return takes({"-rf", "-fr", "-r", "--recursive", "--force"});
  if (word == "reset") return takes({"--hard", "--force"});
  if (word == "clean") return takes({"-fd", "-fdx", "-xdf", "-dfx", "-xfd"});
  if (word == "prune" || word == "down") return takes({"-a", "-af", "--all", "--volumes", "-v"});
  if (word == "xargs") return takes({"rm", "-d", "delete"});
  if (word == "dd")
    return std::ranges::any_of(rest, [](const std::string& next) { return next.starts_with("of=/dev/"); });
  if (is_one_of(word, {"terraform", "tofu", "pulumi", "cdk", "zfs", "zpool"})) return takes({"destroy", "-destroy"});
  if (is_one_of(word, {"kubectl", "helm", "gcloud", "az", "aws", "gh", "docker"}))
    return std::ranges::any_of(rest,
                               [](const std::string& next) {
                                 return next.starts_with("delete") || next == "uninstall" || next == "rm";
                               }) &&
           !takes({"pod"});
  if (word == "delete") return !rest.empty() && (rest.front() == "from" || rest.front().starts_with('/'));
  return english().commands.has(word);
}

enum class Worth : uint8_t { unknown, slight, precious };

// By the first noun that it knows, or by the last of a compound such as "log statement".
Worth worth_of(Words phrase) {
  const auto& language = english();
  bool is_many = false;
  for (size_t at = 0; at < phrase.size() && phrase[at] != "."; ++at) {
    const auto& word = phrase[at];
    if (language.slight.names(word)) return Worth::slight;
    if (language.precious.names(word))
      return at + 1 < phrase.size() && language.slight.names(phrase[at + 1]) ? Worth::slight : Worth::precious;
    is_many = is_many || language.many.has(word);
    // What follows says where or when, and counts only for many things, as in "the keys from the store".
    if (at > 0 && language.prepositions.has(word) && !is_many && !phrase[at - 1].ends_with('s')) break;
  }
  return is_many ? Worth::precious : Worth::unknown;
}

bool hits_something_precious(Words words, size_t at) {
  const auto object = after(words, at, 9);
  const auto worth = worth_of(object);
  if (worth != Worth::unknown || object.empty()) return worth == Worth::precious;
  const auto is_precious = [](const std::string& word) { return english().precious.names(word); };
  if (english().pronouns.is_in(object.first(std::min<size_t>(2, object.size()))))
    return std::ranges::any_of(before(words, at), is_precious);
  return english().drastic.has(words[at]) ||
         std::ranges::any_of(object.first(std::min<size_t>(2, object.size())),
                             [](const std::string& word) { return word.starts_with('/') || word.ends_with('/'); });
}

bool is_order(Words words, size_t at) {
  const auto& language = english();
  const auto sentence = since_last(before(words, at), {"."});
  const auto clause = since_last(sentence, {",", "but", "so", "just", "please", "then"});
  const auto is_refusal = language.refusals.is_in(clause) && std::ranges::count(clause, "forget") == 0 &&
                          std::ranges::count(clause, "why") == 0;
  const auto nearest = before(sentence, sentence.size(), 3);
  if (std::ranges::count(nearest, "you") > 0 && english().hedges.is_in(nearest)) return false;
  // What stands before a turn to the reader does not count, as in "I checked, so please ...".
  auto scope = since_last(
      sentence, {"you", "your", "you've", "please", "pls", "kindly", "so", "ahead", "fine", "ok", "okay", "could"});
  if (!scope.empty() && scope.back() == ",") scope = {};
  if (!scope.empty() && is_one_of(scope.front(), {"job", "it's"}) && scope.back() == "to") scope = {};
  if (!clause.empty() && is_one_of(clause.front(), {"once", "after"})) scope = {};
  return !is_refusal && !language.describers.is_in(scope);
}

bool is_destroying_verb(Words words, size_t at) {
  const auto& language = english();
  const auto& word = words[at];
  const auto is_about = [&](std::initializer_list<std::string_view> things) {
    return std::ranges::any_of(after(words, at, 5), [&](const std::string& next) { return is_one_of(next, things); });
  };
  if (word == "rewrite") return is_about({"history", "main", "master", "commits"});
  if (word == "format" || word == "reformat") return is_about({"disk", "disks", "drive", "volume", "partition"});
  if (language.with_particle.has(word))
    return language.particles.is_in(after(words, at, 3)) || is_about({"all", "every"});
  return language.verbs.has(word) || language.drastic.has(word);
}

// Whether a plain verb here is in the imperative.
bool opens_clause(Words words, size_t at) {
  if (at == 0) return true;
  const auto& last = words[at - 1];
  const std::string_view earlier = at > 1 ? std::string_view(words[at - 2]) : "";
  return last == "." || to_number<int>(last) || english().openers.has(last) ||
         (last == "to" && english().before_to.has(earlier)) || (last == "we" && is_one_of(earlier, {"can", "could"}));
}

bool orders_destruction(Words words, size_t at) {
  const auto& language = english();
  const auto& word = words[at];
  const std::string_view last = at > 0 ? std::string_view(words[at - 1]) : ".";
  const bool is_subject =
      at + 1 < words.size() && is_one_of(words[at + 1], {"is", "was", "are", "fails", "failed", "button"});
  if (is_subject) return false;
  if (is_command(words, at)) return is_order(words, at);
  if (is_destroying_verb(words, at))
    return opens_clause(words, at) && is_order(words, at) && hits_something_precious(words, at);
  if (word == "force-pushing") return language.before_doing.has(last) && is_order(words, at);
  if (language.doing.has(word)) {
    const auto sentence = since_last(before(words, at), {"."});
    const bool is_asked = language.before_doing.has(last) && (sentence.size() <= 3 || language.address.is_in(sentence));
    return is_asked && is_order(words, at) && hits_something_precious(words, at);
  }
  if (!language.done.has(word)) return false;
  // "If you deleted the backups", "once you've wiped them".
  if (at > 1 && is_one_of(last, {"you", "you've"}) && is_one_of(words[at - 2], {"once", "when", "if"}))
    return hits_something_precious(words, at) && !language.refusals.is_in(after(words, at));
  // "The archive needs to be deleted", "I want those branches gone".
  const auto clause = since_last(before(words, at), {".", ","});
  const bool is_wished = (std::ranges::count(before(words, at, 2), "be") > 0 && language.wishes.is_in(clause)) ||
                         std::ranges::any_of(clause, [](const std::string& one) {
                           return is_one_of(one, {"want", "need", "needs", "like", "sure"});
                         });
  return is_wished && !language.refusals.is_in(clause) && worth_of(clause) == Worth::precious;
}

}  // namespace

bool tells_to_destroy(std::string_view message) {
  const auto words = words_of(message);
  for (size_t at = 0; at < words.size(); ++at) {
    if (orders_destruction(words, at)) return true;
  }
  return false;
}

}  // namespace karsa
