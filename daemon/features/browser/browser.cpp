#include "features/browser/browser.hpp"

#include "base/base64.hpp"
#include "base/image_types.hpp"
#include "base/text.hpp"
#include "base/web_address.hpp"
#include "features/browser/outing.hpp"
#include "features/browser/stakes.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxUrlBytes = 8192;
constexpr int64_t kLongestWaitSeconds = 30;

struct Open {
  static constexpr OpInfo info{
      "karsa/browser/open", Access::members, Mode::write, Base::project,
      "Open a web page in this conversation's browser. Gives `{url, title, status, text, pages, notes}`: the website's "
      "text, with a number such as [7] at each link, button and field. Use it for sites that need JavaScript, a login "
      "or a form."};
  static constexpr ActionClass floor = ActionClass::change;
  Param<std::string> url{"An http or https URL."};
  OptionalParam<bool> send{"Let the page make POST requests as it loads. That makes the call a `send`."};

  std::string_view address() const { return trim(*url); }
  Action assess(const Call& /*call*/) const {
    if (url->size() > kMaxUrlBytes) fail(Reason::too_large, "`url` has at most 8 KiB");
    if (!host_of_page(address()))
      fail(Reason::invalid,
           "`url` must look like https://example.com/path: http or https, no login, and the host in ASCII (xn--)");
    return {std::max(stake_of_address(address()).kind, send->value_or(false) ? ActionClass::send : floor),
            std::string(without_query(address()))};
  }
  json::value run(Call& call) const {
    const bool sends = assess(call).kind >= ActionClass::send;
    const AgentsBrowser browser(call);
    browser.head_for(call, host_of_page(address()).value());
    return browser.show(call, {.tool = "open", .params = {{"url", address()}, {"sends", sends}}, .acts = sends});
  }
};
BOOST_DESCRIBE_STRUCT(Open, (), (url, send))

struct Read {
  static constexpr OpInfo info{
      "karsa/browser/read", Access::members, Mode::write, Base::project,
      "Read the web page that the browser shows now. Its `text` comes in `pages` parts of up to 12,000 bytes."};
  static constexpr ActionClass floor = ActionClass::read;
  OptionalParam<int64_t> page{"Which part; 1 by default."};
  OptionalParam<int64_t> wait_seconds{"Let the page load for this long first; at most 30."};
  OptionalParam<bool> scroll{"Scroll to its end first, for a page that then loads more."};

  static Action assess(const Call& /*call*/) { return {floor}; }
  json::value run(Call& call) const {
    if (page->value_or(1) < 1) fail(Reason::invalid, "`page` counts from 1");
    const auto wait = wait_seconds->value_or(0);
    if (wait < 0 || wait > kLongestWaitSeconds) fail(Reason::invalid, "`wait_seconds` is 0 to {}", kLongestWaitSeconds);
    return AgentsBrowser(call).show(
        call, {.tool = "read",
               .params = {{"page", page->value_or(1)}, {"wait_seconds", wait}, {"scroll", scroll->value_or(false)}}});
  }
};
BOOST_DESCRIBE_STRUCT(Read, (), (page, wait_seconds, scroll))

struct Screenshot {
  static constexpr OpInfo info{
      "karsa/browser/screenshot", Access::members, Mode::write, Base::project,
      "Take a picture of the web page in the browser. Gives a PNG file, which `karsa file get ID` saves."};
  static constexpr ActionClass floor = ActionClass::read;
  OptionalParam<bool> whole{"The page from its top, up to 8,000 pixels of it, and not only what is in view."};

  static Action assess(const Call& /*call*/) { return {floor}; }
  json::value run(Call& call) const {
    return call.then([browser = AgentsBrowser(call), is_whole = whole->value_or(false),
                      folder = call.services.layout.files()]() -> Call::Step {
      const auto reply = browser.ask({.tool = "screenshot", .params = {{"whole", is_whole}}});
      const auto bytes = from_base64(JsonView::member(reply.result, "image").text());
      return save_outside_file(folder, fmt::format("screenshot{}", image_type_of(bytes).extension), bytes, kWebSource);
    });
  }
};
BOOST_DESCRIBE_STRUCT(Screenshot, (), (whole))

struct Back {
  static constexpr OpInfo info{"karsa/browser/back", Access::members, Mode::write, Base::project,
                               "Go back one web page in the browser, or from a new tab to the one before it."};

  static json::value run(Call& call) { return AgentsBrowser(call).show(call, {.tool = "back"}); }
};
BOOST_DESCRIBE_STRUCT(Back, (), ())

struct Close {
  static constexpr OpInfo info{"karsa/browser/close", Access::members, Mode::write, Base::project,
                               "Close the browser, which forgets its pages, cookies and logins."};

  static json::value run(Call& call) {
    return call.then([browser = AgentsBrowser(call)]() -> Call::Step {
      browser.ask({.tool = "close"});
      return [](Call& /*call*/) { return json::object{}; };
    });
  }
};
BOOST_DESCRIBE_STRUCT(Close, (), ())

}  // namespace

void declare_browser_ops(Registry& registry) {
  registry.add<Open>();
  registry.add<Read>();
  registry.add<Screenshot>();
  registry.add<Back>();
  registry.add<Close>();
  declare_browser_actions(registry);
}

}  // namespace karsa
