#include "features/time/recurrence.hpp"
#include "tests/unit/fixture.hpp"

namespace karsa {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Pairs = std::vector<std::pair<std::string, std::string>>;

Moment in_zone(std::string_view when, std::string_view zone) { return read_when(when, Zone::named(zone), {}); }

std::vector<std::string> times_of(const Moment& start, std::string_view rule, size_t most = 3) {
  std::vector<std::string> times;
  Occurrences occurrences(Rule(rule), start);
  for (std::optional<Time> next; times.size() < most && (next = occurrences.next());)
    times.push_back(start.zone.format(*next));
  return times;
}

TEST(Schedule, KeepsToTheWallClock) {
  EXPECT_THAT(times_of(in_zone("2027-03-27 09:00", "Europe/Berlin"), "daily"),
              ElementsAre("2027-03-27T09:00:00+01:00", "2027-03-28T09:00:00+02:00", "2027-03-29T09:00:00+02:00"));
  EXPECT_THAT(times_of(in_zone("2027-03-28T02:30+01:00", "Europe/Berlin"), "daily", 2),
              ElementsAre("2027-03-28T03:30:00+02:00", "2027-03-29T02:30:00+02:00"));
  EXPECT_THAT(times_of(in_zone("2027-10-30 02:30", "Europe/Berlin"), "daily"),
              ElementsAre("2027-10-30T02:30:00+02:00", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"));
}

TEST(Schedule, UsesThePersonsZoneOnlyIfItAgreesWithTheOffset) {
  const auto zone_of = [](std::string_view when) {
    return read_when(when, {}, Zone::named("Europe/Berlin")).zone.name();
  };
  EXPECT_EQ(zone_of("2027-01-10T09:00+01:00"), "Europe/Berlin");
  EXPECT_EQ(zone_of("2027-07-10T09:00+01:00"), "+01:00");
  EXPECT_EQ(zone_of("2027-07-10"), "Europe/Berlin");
}

TEST(Schedule, GoesOnFromAnyOccurrenceAsFromTheFirst) {
  const auto start = in_zone("2028-01-31 02:15", "Australia/Lord_Howe");
  for (const auto* text :
       {"FREQ=MINUTELY;INTERVAL=997", "FREQ=HOURLY;INTERVAL=7;BYMINUTE=5,50;BYDAY=SU",
        "FREQ=DAILY;INTERVAL=3;BYHOUR=2,23", "FREQ=WEEKLY;INTERVAL=3;BYDAY=SU,TU;WKST=SA",
        "FREQ=WEEKLY;INTERVAL=2;COUNT=9", "FREQ=MONTHLY;INTERVAL=5", "FREQ=MONTHLY;INTERVAL=2;BYMONTHDAY=-1,3",
        "FREQ=MONTHLY;BYDAY=MO,FR;BYSETPOS=2,-1", "FREQ=YEARLY;BYMONTH=2,3,12",
        "FREQ=MONTHLY;INTERVAL=7;BYMONTH=1,6;BYDAY=-1SU", "FREQ=YEARLY;INTERVAL=3;BYDAY=1MO,-1SU;BYHOUR=1,5",
        "FREQ=YEARLY;INTERVAL=2;BYMONTH=3,9;BYDAY=TU;BYSETPOS=1,6", "FREQ=YEARLY;INTERVAL=2;BYYEARDAY=60,-1"}) {
    Occurrences walked(Rule(text), start);
    for (int step = 0; step < 60; ++step) {
      Occurrences resumed(Rule(text), start, walked.progress());
      ASSERT_TRUE(resumed.next() == walked.next()) << text << " after " << to_text(walked.progress().last);
    }
  }
}

TEST(Schedule, ADenseRuleOutlastsTheDaysThatItLeavesOut) {
  EXPECT_THAT(times_of(in_zone("2027-02-01 09:00", "UTC"), "FREQ=MINUTELY;INTERVAL=7;BYDAY=SU;BYSECOND=0,10,20,30", 1),
              ElementsAre("2027-02-07T00:06:00+00:00"));
  EXPECT_THAT(times_of(in_zone("2027-02-01 09:00", "UTC"), "FREQ=MINUTELY;BYDAY=SU;BYSECOND=0,10,20,30", 1),
              ElementsAre("2027-02-07T00:00:00+00:00"));
}

TEST(Schedule, TakesWhatPeopleType) {
  for (const auto* when : {"2027-10-30t09:00:00+07:00", " 2027-10-30 09:00+07:00\r\n", "2027-10-30 9:00 +0700",
                           "2027-10-30T09:00:00.000+07", "2027-10-30T02:00z"})
    EXPECT_EQ(in_zone(when, "asia/ho chi minh").text(), "2027-10-30T09:00:00+07:00") << when;
  for (const auto* rule :
       {"freq=weekly;byday=mo,fr", "RRULE:FREQ=WEEKLY;BYDAY=MO,FR;", " rrule:byday=MO, fr ; freq=Weekly\n"})
    EXPECT_EQ(Rule(rule).text(), "FREQ=WEEKLY;BYDAY=MO,FR") << rule;
  const auto monday_noon = in_zone("2027-01-04 12:00", "Asia/Kolkata");
  for (const auto& [phrase, when] : Pairs{{"mon 09:00", "2027-01-11T09:00:00+05:30"},
                                          {"Monday at 1pm", "2027-01-04T13:00:00+05:30"},
                                          {"next monday at 1pm", "2027-01-11T13:00:00+05:30"},
                                          {"tomorrow 12am", "2027-01-05T00:00:00+05:30"},
                                          {"11:00", "2027-01-05T11:00:00+05:30"},
                                          {"in 90 min", "2027-01-04T13:30:00+05:30"},
                                          {"2027-02-01 9am", "2027-02-01T09:00:00+05:30"},
                                          {"tomorrow 9:00\u202fAM", "2027-01-05T09:00:00+05:30"},
                                          {"fri", "2027-01-08"}})
    EXPECT_EQ(read_phrase(phrase, monday_noon.zone, monday_noon.instant), when) << phrase;
}

TEST(Schedule, ErrorsNameTheFaultyPart) {
  for (const auto& row : Pairs{{"2027-02-29", "the day 29"},
                               {"2027-13-01", "the month 13"},
                               {"2027-01-01T24:00Z", "the hour 24"},
                               {"2027-01-01T09:00+7", "the offset +7"},
                               {"2027-01-01T09:00", "no offset"},
                               {"01/02/2027", "neither a day"}})
    EXPECT_THAT(error_of([&] { read_when(row.first, {}, {}); }), HasSubstr(row.second));
  for (const auto& row : Pairs{{"FREQ=OFTEN", "FREQ=OFTEN"},
                               {"BYDAY=MO", "FREQ is missing"},
                               {"FREQ=WEEKLY;BYDAY=MON", "BYDAY=MON"},
                               {"FREQ=WEEKLY;BYDAY=", "BYDAY="},
                               {"FREQ=MONTHLY;BYMONTHDAY=0", "BYMONTHDAY=0"},
                               {"FREQ=MONTHLY;BYDAY=6MO", "BYDAY=6MO"},
                               {"FREQ=MONTHLY;BYDAY=MO;BYSETPOS=6", "BYSETPOS"},
                               {"FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "BYMONTHDAY"},
                               {"FREQ=DAILY;INTERVAL=0", "INTERVAL=0"},
                               {"FREQ=DAILY;UNTIL=20270230", "UNTIL=20270230"},
                               {"FREQ=DAILY;COUNT=2;UNTIL=20270101", "COUNT and UNTIL"},
                               {"FREQ=DAILY;EVERY=2", "EVERY"}})
    EXPECT_THAT(error_of([&] { Rule{row.first}; }), HasSubstr(row.second));
  for (const auto* zone : {"Mars/Olympus", "Europe", "../zoneinfo/UTC", ""})
    EXPECT_THAT(error_of([&] { Zone::named(zone); }), HasSubstr("is not known")) << zone;
}

}  // namespace
}  // namespace karsa
