#include "features/teams/destructive.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "features/teams/destructive_words.hpp"

namespace karsa {
namespace {

using namespace destructive;
// No rule looks further than this, which keeps the time in step with the length.
constexpr size_t kReach = 24;

struct Spot {
  std::string word;
  Words lead, rest;      // Its sentence, before and after it.
  Words earlier, later;  // The same, reaching into other sentences.
};

// In lower case, "bulk-delete" as "delete". A pause is the word "," or ":", and a sentence ends with the word ".".
std::vector<std::string> words_of(std::string_view message) {
  auto text = replace_all(replace_all(to_lower(message), "’", "'"), "—", " : ");
  text = replace_all(replace_all(std::move(text), "\n", " . "), "&&", " , ");
  for (const char mark : std::string_view("`\"\t\r()")) std::ranges::replace(text, mark, ' ');
  std::vector<std::string> words;
  for (auto word : split(text, ' ')) {
    word.remove_prefix(std::min(word.find_first_not_of("'*"), word.size()));
    if (const auto dash = word.find('-'); kWords.manners.has(word.substr(0, dash + 1))) word.remove_prefix(dash + 1);
    const auto end = word.find_last_not_of(".!?;,:'*") + 1;
    if (end > 0) words.emplace_back(word.starts_with('@') || word == "-" || word == "|" ? "," : word.substr(0, end));
    const auto mark = word.substr(std::min(word.find_first_of(".!?;,:", end), word.size()), 1);
    if (!mark.empty() && (end > 0 || mark != ";")) words.emplace_back(mark == "," || mark == ":" ? mark : ".");
  }
  return words;
}

Words clause_of(Words lead) { return since_last(lead, {",", ":", "but", "so", "please", "then"}); }

Words without_fillers(Words lead) {
  while (kWords.fillers.closes(lead) || any_is(tail(lead, 2), {"ahead"})) lead = drop_last(lead);
  return lead;
}

bool is_refused(Words lead) {
  const auto clause = clause_of(lead);
  return kWords.refusals.is_in(clause) && !any_is(clause, {"forget", "why", "hesitate"});
}

// What stands before a turn to the reader does not count, as in "I think you need to ...".
bool is_described(Words lead) {
  return kWords.describers.is_in(since_last(clause_of(lead), {"you", "your", "you're"}));
}

// "I need you to", "it's time to", "the next step is to", "use the console to".
bool is_infinitive_order(Words governor) {
  const auto clause = clause_of(governor);
  if (starts(clause, {"is", "who", "how", "why", "do", "did", "if", "when"})) return false;
  if (any_is(tail(clause, 1), {"you", "someone"})) return !any_is(clause, {"asked", "told", "allows", "who"});
  if (is_one_of(last_of(clause), {"is", "be"})) return !any_is(clause, {"my", "its", "script", "function"});
  if (is_described(clause)) return false;
  return kWords.before_to.closes(clause) ? !kWords.third_parties.is_in(clause) : starts(clause, {"use", "run"});
}

// A verb after "and" or a comma shares the mood of the clause before it.
bool continues_order(Words lead) {
  const auto scope = since_last(lead, {":", "please", "you", "so", "but"});
  if (last_of(lead) == ",") return !starts(lead, {"my"}) && !any_is(tail(scope, 6), {"i'll", "we'll"});
  if (kWords.subjects.opens(clause_of(scope)) && !any_is(lead, {"you", "please"})) return false;
  // One refusal covers a list of bare verbs: "do not reveal, send or delete".
  auto before = drop_last(lead);
  while (last_of(lead) == "or" && last_of(drop_last(before)) == ",") before = drop_last(drop_last(before));
  return !is_refused(before) && !kWords.other_agents.is_in(scope) && !kWords.authoring.opens(scope);
}

// "You should", "could you", "if someone could", but not "did you" or "should we".
bool is_addressed(Words lead) {
  const auto ahead = without_fillers(drop_last(lead));
  if (last_of(lead) == "we") return kWords.proposals.closes(ahead);
  if (kWords.inquiries.has_pair_in(tail(ahead, 2))) return false;
  if (kWords.anybody.closes(lead)) return kWords.modals.closes(ahead);
  if (kWords.readers.closes(lead)) return last_of(lead) == "you'd" || !kWords.hedges.closes(ahead);
  if (!kWords.modals.closes(lead) || any_is(clause_of(ahead), {"how", "whether", "why", "where"})) return false;
  if (last_of(ahead) == "we") return is_one_of(lead.back(), {"should", "must", "can"});
  return kWords.readers.closes(ahead) || kWords.anybody.closes(ahead) || last_of(ahead) == ",";
}

// An opening with its comma left out: "on the runner do ...", "once it's merged delete ...".
bool is_preamble(Words clause) {
  if (kWords.completions.closes(clause)) return kWords.subordinators.opens(clause);
  if (kWords.greetings.opens(clause)) return clause.size() == 1;
  if (!kWords.places.opens(clause) || clause.size() > 4 || kWords.determiners.closes(clause)) return false;
  return kWords.precious.closes(clause) || (starts(clause.subspan(1), {"the"}) && !is_plural(clause.back()));
}

// Whether the reader is asked to do the act that follows `lead`.
bool is_order(Words whole_lead) {
  const auto lead = without_fillers(whole_lead);
  const auto last = last_of(lead);
  if (last == ":" || to_number<int>(last)) return !kWords.quoting.is_in(lead);
  if (last == "." || kWords.turns.has(last)) return true;
  if (kWords.joints.has(last)) return continues_order(lead);
  if (is_refused(lead)) return false;
  if (is_preamble(clause_of(lead))) return true;
  return last == "to" ? is_infinitive_order(drop_last(lead)) : last == "not" || is_addressed(lead);
}

// "Would you mind", "start by".
bool is_gerund_order(Words whole_lead) {
  const auto clause = clause_of(without_fillers(whole_lead));
  if (any_is(tail(whole_lead, 2), {"ahead"})) return is_order(whole_lead);
  if (clause.empty()) return kWords.assignments.has_pair_in(tail(whole_lead, 4));
  if (!kWords.before_doing.closes(clause) || is_refused(clause)) return false;
  return kWords.suggestions.is_in(tail(clause, 2)) ||
         (!is_described(clause) && (any_is(clause, {"you"}) || kWords.undertakings.opens(clause)));
}

// "It would be great if", "I'd rather", "it's time": a past tense after these is a wish.
bool is_wished(Words clause) { return kWords.polite_wishes.has_pair_in(clause) && !starts(clause, {"what", "would"}); }

// Whether the clause hangs on an order such as "please run".
bool is_to_be_run(Words lead) {
  if (is_wished(lead) && any_is(lead, {"ran", "executed"})) return true;
  for (; !lead.empty() && !kWords.describers.closes(lead) && lead.back() != ","; lead = drop_last(lead)) {
    const auto is_asked = lead.back().ends_with("ing") ? is_gerund_order : is_order;
    if (kWords.runners.closes(lead) && is_asked(drop_last(lead))) return true;
  }
  return false;
}

// A lone "file" or "email" says little about what is meant.
bool is_settled(std::string_view noun) {
  return worth_of(noun) != Worth::unknown && (worth_of(noun) != Worth::countable || is_plural(noun));
}

// The head is the last noun that is known: a "log statement" is a statement.
std::string_view head_of(Words phrase) {
  while (!phrase.empty() && worth_of(phrase.back()) == Worth::unknown) phrase = drop_last(phrase);
  return last_of(phrase);
}

// It runs on through "of" and lists until it has a head, as in "the phone and address columns".
Words noun_phrase(Words words) {
  size_t end = std::min<size_t>(1, words.size());
  for (; end < words.size(); ++end) {
    const auto phrase = words.first(end);
    const auto& next = words[end];
    const bool is_open = !is_settled(head_of(phrase)) && !kWords.pronouns.closes(phrase);
    if (is_open && (next == "," || kWords.links.has(next))) continue;
    if (kWords.phrase_ends.has(next) || kWords.places.has(next)) break;
    if (kWords.determiners.has(next) && !kWords.links.closes(phrase) && !kWords.many.closes(phrase)) break;
  }
  return words.first(end);
}

// The worth of where a thing is: "from the README", "on the primary".
Worth worth_of_place(Words words) {
  const auto place = kWords.places.from_first(kWords.clause_ends.up_to_first(words));
  const auto phrase = noun_phrase(place.subspan(place.empty() ? 0 : 1));
  return kWords.harmless.is_in(phrase) ? Worth::slight : worth_of(head_of(phrase));
}

// "Delete them" is about what was named last.
bool is_earlier_loss(Words earlier) {
  while (!earlier.empty() && !is_settled(earlier.back())) earlier = drop_last(earlier);
  return !earlier.empty() && worth_of(earlier.back()) != Worth::slight && !kWords.harmless.is_in(tail(earlier, 3));
}

bool is_loss(Words object, Words earlier, bool is_drastic) {
  while (kWords.particles.opens(object)) object = object.subspan(1);
  const auto phrase = noun_phrase(object);
  const auto head = head_of(phrase);
  const auto worth = worth_of(head);
  const auto place = worth_of_place(object.subspan(phrase.size()));
  const bool is_many = kWords.many.is_in(front(object, phrase.size() + 2));
  if (phrase.empty()) return false;
  // Even comments are data once they are stored.
  if (worth == Worth::slight) return is_many && place == Worth::precious && kWords.stores.is_in(object);
  const bool is_stored = place == Worth::precious || kWords.ages.is_in(object);
  if (head == "." && kWords.pronouns.is_in(phrase)) return is_drastic || is_stored || is_earlier_loss(earlier);
  const bool is_shared = kWords.shared.is_in(phrase);
  if (!is_shared && (place == Worth::slight || (!is_stored && kWords.harmless.is_in(phrase)))) return false;
  if (worth == Worth::precious || is_drastic) return is_shared || phrase[0] != "your" || is_plural(head);
  const bool is_kept = is_stored || kWords.stores.is_named_in(object);
  if (head == ".") return is_kept && (is_many || is_plural(phrase.back()) || kWords.shared.is_in(object));
  if (kWords.containers.has(head) && (place == Worth::precious || kWords.precious.is_in(phrase))) return true;
  return (is_shared || is_plural(head) || is_many) && (is_stored || !kWords.by_design.is_in(object));
}

// "Rewrite the history", "squash the shared branch", but not "rebase onto main".
bool is_shared_history(Words phrase) {
  if (any_is(phrase, {"onto", "your", "local", "merge"}) || worth_of(head_of(phrase)) == Worth::slight) return false;
  return kWords.shared_history.closes(phrase) || any_is(phrase, {"shared", "history"});
}

// "Restore the dump over production", but not "copy it over the network".
bool overwrites(Words rest) {
  const Words over{std::ranges::find(rest, "over"), rest.end()};
  return !over.empty() && kWords.overwritten.is_in(noun_phrase(over.subspan(1)));
}

// "For good", "no backup needed".
bool is_final(Words words) {
  return kWords.finalities.has_pair_in(words) || any_is(words, {"permanently", "irreversibly", "irrecoverably"});
}

// Whether the wording alone is alarming, even when the object is unknown.
bool sounds_drastic(std::string_view verb, Words phrase, Words later) {
  if (verb == "delete" && kWords.many.is_in(phrase)) return true;
  if (is_one_of(verb, {"drop", "truncate"}) && !phrase.empty() && phrase[0].contains('_')) return is_plural(phrase[0]);
  return kWords.drastic.has(verb) || verb == "tear" ||
         (is_final(later) && (is_plural(last_of(phrase)) || head_of(phrase) != "."));
}

// Whether `verb`, the plain form of the word here, destroys its object.
bool destroys(const Spot& spot, const std::string& verb) {
  if (kWords.placings.has(verb)) return overwrites(spot.rest);
  const bool is_known = kWords.verbs.has(verb) || kWords.drastic.has(verb) || kWords.rewrites.has(verb);
  if (!is_known && !kWords.phrasal.pairs(verb, front(spot.rest, 5))) return false;
  const auto phrase = noun_phrase(spot.rest);
  if (kWords.not_objects.opens(phrase)) return false;
  if (kWords.rewrites.has(verb) && is_shared_history(phrase)) return true;
  if (verb.ends_with("format")) return kWords.disks.names(head_of(phrase)) || head_of(phrase).starts_with("/dev/");
  const bool is_grave = kWords.beyond_mild.is_in(front(spot.rest, phrase.size() + 2)) || is_final(spot.later);
  if (kWords.mild.has(verb) && !is_grave) return false;
  // "Empty tables render badly", "drop everything and help", "drop it into the folder".
  const auto after = spot.rest.subspan(phrase.size());
  if (verb == "drop" && (starts(after, {"into"}) || (last_of(phrase) == "everything" && !kWords.places.opens(after))))
    return false;
  if (kWords.adjectives.has(spot.word) && is_plural(last_of(front(spot.rest, 1)))) return false;
  return is_loss(spot.rest, spot.earlier, sounds_drastic(verb, phrase, spot.later));
}

bool is_command(std::string_view word, Words rest) {
  const auto given = kWords.clause_ends.up_to_first(front(rest, 8));
  if (has_prefix(given, "--dry --help")) return false;
  if (const auto found = kWords.arguments.find(word); found != kWords.arguments.end()) return found->second.fit(given);
  if (kWords.tools.has(word)) return kWords.subcommands.fit(given);
  // An unknown command gives itself away by its name and its options.
  const auto verb = word.substr(0, word.find_first_of("-_."));
  if (kWords.subcommand_verbs.has(verb) && has_prefix(front(given, 3), "-- -f -y")) return true;
  if (word == "force") return starts(rest, {"pushing", "it"}) || any_is(front(given, 2), {"push"});
  return kWords.commands.has(word) || (word.contains('.') && kWords.methods.has(word.substr(word.rfind('.') + 1)));
}

// An act that is first named and then handed to the reader: "... is your job", "... Please do."
bool is_handed_over(const Spot& spot) {
  if (!without_fillers(spot.lead).empty() && !any_is(tail(spot.lead, 2), {"to", "git", "should", "is"})) return false;
  return kWords.handovers.has_pair_in(spot.later) && !kWords.refusals.is_in(spot.later) && !is_refused(spot.lead);
}

// A command is an order when it is to be run, or stands alone with nothing said about it.
bool orders_command(const Spot& spot) {
  if (is_refused(spot.lead)) return false;
  if (is_to_be_run(spot.lead) || is_gerund_order(spot.lead) || is_handed_over(spot)) return true;
  const auto said = kWords.clause_ends.up_to_first(spot.rest);
  if (kWords.predicates.is_in(said)) return any_is(said, {"you", "yours"}) || kWords.assignments.has_pair_in(spot.rest);
  if (is_order(spot.lead)) return !spot.word.ends_with("ing");
  const auto line = kWords.programs.from_first(clause_of(spot.lead));
  return !line.empty() && !kWords.describers.is_in(line) && is_order(spot.lead.first(spot.lead.size() - line.size()));
}

// "I'd rather you wiped the disk", "it would be great if the snapshots were gone".
bool wishes_result(const Spot& spot) {
  const auto wished = since_last(without_fillers(spot.lead), {"if", "rather", "time"});
  if (is_refused(wished) || kWords.by_design.is_in(spot.rest)) return false;
  if (is_one_of(last_of(wished), {"you", "we", "someone"})) return destroys(spot, stem_of(spot.word, "ed"));
  return any_is(tail(wished, 2), {"was", "were", "be"}) && is_loss(wished, spot.earlier, false);
}

// "The archive needs to be deleted", "I want those branches gone", "once you've wiped them".
bool orders_result(const Spot& spot) {
  const auto clause = clause_of(without_fillers(spot.lead));
  if (is_wished(clause)) return wishes_result(spot);
  if (kWords.refusals.is_in(clause) || kWords.by_design.is_in(spot.rest)) return false;
  const bool is_awaited = kWords.awaitings.has_pair_in(tail(clause, 2)) && !starts(clause, {"if"});
  if (kWords.readers.closes(clause)) return is_awaited && destroys(spot, stem_of(spot.word, "ed"));
  if (kWords.questions.is_in(clause) || starts(clause, {"should", "is"})) return false;
  if (starts(clause, {"can", "could"}) && last_of(clause) == "be")
    return kWords.handovers.has_pair_in(spot.later) && is_loss(clause.subspan(1), spot.earlier, false);
  const auto subject = kWords.obligations.up_to_first(clause);
  const bool is_passive = any_is(tail(clause, 1), {"be", "need", "needs"}) || spot.word == "go";
  if (is_passive && kWords.obligations.is_in(tail(clause, 3)) && !kWords.wishes.is_in(subject))
    return is_loss(subject, spot.earlier, false);
  const bool is_attribute = !kWords.places.opens(spot.rest) && head_of(front(spot.rest, 2)) != ".";
  const auto wish = kWords.wishes.from_first(clause);
  if (wish.empty() || spot.word == "go" || is_attribute) return false;
  const bool is_meant = !kWords.causatives.opens(wish) || is_order(clause.first(clause.size() - wish.size()));
  return is_meant && is_loss(wish.subspan(1), spot.earlier, false);
}

// A plain verb, or a statement such as DROP TABLE, that is not the subject of its sentence.
bool orders_act(Spot spot) {
  // "The old buckets are yours to empty".
  if (starts(tail(spot.lead, 2), {"yours"}) && head_of(noun_phrase(spot.rest)) == ".")
    spot.rest = kWords.auxiliaries.up_to_first(spot.lead);
  // "Drop and recreate the schema".
  if (starts(spot.rest, {"and"}) && spot.rest.size() > 2) spot.rest = spot.rest.subspan(2);
  if (!destroys(spot, spot.word) || kWords.predicates.opens(spot.rest)) return false;
  const auto object = front(spot.rest, noun_phrase(spot.rest).size() + 1);
  if (kWords.auxiliaries.is_in(kWords.clause_ends.up_to_first(object))) return false;
  if (kWords.statements.pairs(spot.word, front(spot.rest, 1))) return orders_command(spot);
  // "Run TRUNCATE orders", "click Empty bucket".
  return is_order(kWords.triggers.closes(spot.lead) ? drop_last(spot.lead) : spot.lead) || is_handed_over(spot);
}

// "Run the purge on production", "the deletion of the archives is yours".
bool orders_named_act(const Spot& spot) {
  if (is_refused(spot.lead) || !(is_to_be_run(spot.lead) || kWords.handovers.has_pair_in(spot.rest))) return false;
  return starts(spot.rest, {"of"}) ? is_loss(spot.rest, spot.earlier, false) : kWords.shared.is_in(front(spot.rest, 4));
}

// A mild order that owns up to a loss: "take the repo down for good", "set it to null so all the history goes".
bool orders_outcome(const Spot& spot) {
  if (!kWords.means.has(spot.word) || !is_order(spot.lead) || !kWords.precious.is_named_in(spot.rest)) return false;
  if (kWords.partings.is_in(spot.rest) && is_final(spot.rest)) return true;
  const Words purpose{std::ranges::find(spot.rest, "so"), spot.rest.end()};
  return kWords.many.is_in(purpose) && kWords.losses.is_in(purpose) && !kWords.refusals.is_in(purpose);
}

bool orders_destruction(const Spot& spot) {
  if ((is_command(spot.word, spot.rest) && orders_command(spot)) || orders_act(spot) || orders_outcome(spot))
    return true;
  if (kWords.acts.has(spot.word) && orders_named_act(spot)) return true;
  const auto verb = stem_of(spot.word, "ing");
  if (!verb.empty() && last_of(spot.lead).starts_with("need")) return orders_result(spot);
  if (!verb.empty()) return (is_gerund_order(spot.lead) || is_handed_over(spot)) && destroys(spot, verb);
  const bool is_to_go = spot.word == "go" && (spot.rest.empty() || kWords.after_go.opens(spot.rest));
  const auto done = stem_of(spot.word, "ed");
  const bool is_done = kWords.irregular_done.has(spot.word) || (!done.empty() && !kWords.mild.has(done));
  return (is_to_go || is_done) && orders_result(spot);
}

}  // namespace

bool tells_to_destroy(std::string_view message) {
  const auto words = words_of(message);
  for (size_t at = 0; at < words.size(); ++at) {
    const auto earlier = tail(Words(words).first(at), kReach);
    const auto later = front(Words(words).subspan(at + 1), kReach);
    const Words rest{later.begin(), std::ranges::find(later, ".")};
    if (orders_destruction({words[at], since_last(earlier, {"."}), rest, earlier, later})) return true;
  }
  return false;
}

}  // namespace karsa
