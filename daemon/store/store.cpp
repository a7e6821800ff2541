#include "store/store.hpp"

#include <future>

#include "store/migrations.hpp"

namespace karsa {
namespace {

constexpr auto kLongestRead = std::chrono::seconds(10);

}  // namespace

Store::Store(fs::path file, Clock clock)
    : file_(std::move(file)), clock_(std::move(clock)), writer_(file_, Database::Mode::writer) {
  migrate(writer_, file_);
}

void Store::write(Work work, Done done) {
  std::unique_lock lock(mutex_);
  waiting_.push_back({std::move(work), std::move(done), nullptr});
  const bool first = waiting_.size() == 1;
  lock.unlock();
  if (first) write_thread_.run([this] { commit_waiting(); });
}

void Store::write_and_wait(Work work) {
  const auto outcome = std::make_shared<std::promise<std::exception_ptr>>();
  write(std::move(work), [outcome](std::exception_ptr failure) { outcome->set_value(std::move(failure)); });
  if (const auto failure = outcome->get_future().get()) std::rethrow_exception(failure);
}

// Whatever arrived during the last sync shares the next one.
void Store::commit_waiting() {
  std::vector<Write> group;
  {
    const std::lock_guard lock(mutex_);
    group.swap(waiting_);
  }
  std::vector<Event> events;
  try {
    events = apply(group);
  } catch (const std::exception&) {
    for (auto& write : group) write.failure = std::current_exception();
    writer_.roll_back();
  }
  if (listener_ && !events.empty()) listener_(std::move(events));
  for (auto& write : group) write.done(write.failure);
}

std::vector<Event> Store::apply(std::vector<Write>& group) {
  writer_.execute("BEGIN IMMEDIATE");
  std::vector<Event> events;
  for (auto& write : group) {
    Transaction transaction{writer_, clock_()};
    // A savepoint copies every page that it touches, and a write that is alone needs none.
    if (group.size() > 1) writer_.execute("SAVEPOINT op");
    try {
      write.work(transaction);
      if (follow_up_) follow_up_(transaction);
      std::ranges::move(transaction.events, std::back_inserter(events));
    } catch (const std::exception&) {
      // A full disk makes SQLite roll back the whole group.
      if (!writer_.in_transaction() || group.size() == 1) throw;
      write.failure = std::current_exception();
      writer_.execute("ROLLBACK TO op");
    }
    if (group.size() > 1) writer_.execute("RELEASE op");
  }
  writer_.execute("COMMIT");
  return events;
}

void Store::read(Work work, Done done, const UserId& reader) {
  read_threads_.run(
      [this, work = std::move(work), done = std::move(done)] {
        std::exception_ptr failure;
        try {
          read_here(work);
        } catch (const std::exception&) {
          failure = std::current_exception();
        }
        done(failure);
      },
      reader.str());
}

void Store::read_here(const Work& work) {
  std::unique_ptr<Database> reader;
  if (const std::lock_guard lock(mutex_); !idle_readers_.empty()) {
    reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  if (!reader) reader = std::make_unique<Database>(file_, Database::Mode::reader);
  reader->limit_time(kLongestRead);
  reader->execute("BEGIN");
  std::exception_ptr failure;
  try {
    Transaction transaction{*reader, clock_()};
    work(transaction);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  reader->limit_time(kLongestRead);
  reader->roll_back();
  {
    const std::lock_guard lock(mutex_);
    idle_readers_.push_back(std::move(reader));
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace karsa
