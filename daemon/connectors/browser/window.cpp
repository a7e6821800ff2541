#include "connectors/browser/window.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace karsa::connectors {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxTabs = 8;
constexpr size_t kMaxFrames = 20;
constexpr auto kPageTime = 30s;
constexpr auto kPartTime = 5s;
constexpr auto kSendTime = 45s;
// A page that polls is never quiet.
constexpr int kMaxQuietRounds = 4;
constexpr const char* kNewTab = "new tab";

void list_frames(JsonView tree, std::vector<std::string>& ids) {
  if (ids.size() < kMaxFrames && tree) ids.push_back(tree["frame"]["id"].string());
  for (const JsonView child : tree["childFrames"].items()) list_frames(child, ids);
}

std::string explain(std::string_view code) {
  if (code.contains("ERR_CERT")) return fmt::format("its certificate is not trusted ({})", code);
  return code.contains("ERR_TUNNEL") ? "no connection could be made" : std::string(code);
}

}  // namespace

Window::Window() : chromium_([this](auto event, auto params, const auto& session) { hear(event, params, session); }) {
  for (const auto* part : {"elements", "text", "actions"})
    script_ += read_file(fmt::format("/karsa/share/browser/{}.js", part));
  const char* proxy = std::getenv("HTTP_PROXY");  // NOLINT(concurrency-mt-unsafe): nothing changes the environment
  // Loopback goes through the proxy too. What a WebSocket sends cannot be judged, so it gets no way out.
  const auto made = chromium_.call("Target.createBrowserContext", {{"proxyServer", proxy == nullptr ? "" : proxy},
                                                                   {"proxyBypassList", "<-loopback>;ws://*;wss://*"}});
  context_ = JsonView(made)["browserContextId"].text();
  for (const auto& [method, params] : std::initializer_list<std::pair<const char*, json::object>>{
           {"Browser.setDownloadBehavior",
            {{"behavior", "deny"}, {"browserContextId", context_}, {"eventsEnabled", true}}},
           {"Fetch.enable", {{"handleAuthRequests", true}}},
           {"Target.setAutoAttach", {{"autoAttach", true}, {"waitForDebuggerOnStart", true}, {"flatten", true}}}}) {
    if (chromium_.call(method, params).is_null()) throw ChromiumLost(fmt::format("this Chromium refuses {}", method));
  }
}

Window::Tab* Window::find_tab(std::string_view id) {
  const auto found = std::ranges::find(tabs_, id, &Tab::id);
  return found == tabs_.end() ? nullptr : &*found;
}

Window::Tab& Window::tab() {
  if (tabs_.empty()) {
    chromium_.call("Target.createTarget", {{"url", "about:blank"}, {"browserContextId", context_}});
    for (const auto deadline = after(kPageTime); tabs_.empty();) {
      if (!chromium_.listen(deadline)) throw ChromiumLost("Chromium opens no tab");
    }
  }
  return tabs_.back();
}

// Not while the tab waits for its first page, when Chromium crashes at it.
void Window::fit_tab() {
  if (std::exchange(tab().is_fitted, true)) return;
  call("Emulation.setFocusEmulationEnabled", {{"enabled", true}});
  call("Emulation.setDeviceMetricsOverride",
       {{"width", kViewWidth}, {"height", kViewHeight}, {"deviceScaleFactor", 1}, {"mobile", false}});
}

void Window::close_tab(const std::string& id) {
  chromium_.post("Target.closeTarget", {{"targetId", id}});
  loading_.erase(id);
  std::erase_if(tabs_, [closed = id](const Tab& one) { return one.id == closed; });
}

json::value Window::call(std::string_view method, json::object params) {
  return chromium_.call(method, std::move(params), std::string(tab().session));
}

std::vector<std::string> Window::frames() {
  std::vector<std::string> ids;
  list_frames(JsonView(call("Page.getFrameTree"))["frameTree"], ids);
  return ids;
}

json::value Window::run(const std::string& frame, std::string_view function, json::array arguments) {
  const auto world = call("Page.createIsolatedWorld", {{"frameId", frame}, {"worldName", "karsa"}});
  if (world.is_null()) return nullptr;
  for (auto& argument : arguments) argument = json::object{{"value", argument}};
  const auto reply =
      call("Runtime.callFunctionOn",
           {{"functionDeclaration", fmt::format("function (...given) {{{}\nreturn {}(...given);}}", script_, function)},
            {"executionContextId", JsonView(world)["executionContextId"].value()},
            {"arguments", std::move(arguments)},
            {"returnByValue", true},
            {"awaitPromise", true},
            {"userGesture", function == "perform"}});
  if (const auto thrown = JsonView(reply)["exceptionDetails"])
    fail(Reason::unavailable, "this page cannot be read: {}", excerpt(thrown["exception"]["description"].text(), 200));
  return JsonView(reply)["result"]["value"].value();
}

void Window::open(std::string_view url) {
  while (tabs_.size() > 1) close_tab(tabs_.front().id);
  fit_tab();
  const auto session = tab().session;
  if (chromium_.try_call("Page.navigate", {{"url", url}}, session, after(kPageTime)).is_null()) {
    call("Page.stopLoading");
    fail(guard_.is_sending() ? Reason::uncertain : Reason::unavailable, "the site has not answered within 30 s");
  }
}

void Window::go_back() {
  const auto history = call("Page.getNavigationHistory");
  const auto entries = JsonView(history)["entries"].items();
  const auto at = static_cast<size_t>(JsonView(history)["currentIndex"].integer());
  if (at == 0 || at > entries.size() || JsonView(entries[at - 1])["url"] == "about:blank") {
    if (tabs_.size() < 2) fail(Reason::invalid, "there is no page before this one");
    return close_tab(tab().id);
  }
  expect(tab().id, kPartTime);
  call("Page.navigateToHistoryEntry", {{"entryId", JsonView(entries[at - 1])["id"].value()}});
}

void Window::expect(std::string what, std::chrono::milliseconds at_most) {
  ++loads_;
  auto& until = loading_[std::move(what)];
  until = std::max(until, after(at_most));
}

void Window::await_loads(Deadline deadline) {
  while (!loading_.empty() && after(0s) < deadline) {
    const auto last = std::ranges::max_element(loading_, {}, &decltype(loading_)::value_type::second)->second;
    if (!chromium_.listen(std::min(last, deadline))) break;
  }
  // Nothing can be read while a tab waits for its next page.
  if (std::exchange(loading_, {}).contains(tab().id)) {
    call("Page.stopLoading");
    guard_.note("The page had not finished loading, and was stopped.");
  }
}

void Window::settle() {
  const auto deadline = after(guard_.is_sending() ? kSendTime : kPageTime);
  for (int round = 0; round < kMaxQuietRounds; ++round) {
    await_loads(deadline);
    // A tab that was opened for a download or a blocked page shows nothing.
    while (tabs_.size() > 1 && !tab().has_loaded) close_tab(tab().id);
    fit_tab();
    const auto before = loads_;
    const auto quiet = guard_.is_sending() ? 1000ms : std::exchange(has_fetched_, false) ? 250ms : 20ms;
    const bool has_paused = !run(std::string(tab().id), "pause", {quiet.count()}).is_null();
    if (has_paused && loads_ == before) return;
  }
  await_loads(deadline);
}

void Window::adopt(JsonView attached) {
  const auto session = attached["sessionId"].string();
  const auto target = attached["targetInfo"];
  if (target["type"] == "page" && target["browserContextId"] == context_) {
    if (tabs_.size() == kMaxTabs) close_tab(tabs_.front().id);
    tabs_.push_back({target["targetId"].string(), session});
    chromium_.post("Page.enable", {}, session);
    chromium_.post("Network.enable", {{"maxTotalBufferSize", 1}, {"maxPostDataSize", 1}}, session);
  }
  chromium_.post("Runtime.runIfWaitingForDebugger", {}, session);
}

void Window::judge(JsonView paused) {
  const auto frame = paused["frameId"].string();
  const bool is_page = paused["resourceType"] == "Document" && find_tab(frame) != nullptr;
  json::object request{{"requestId", paused["requestId"].value()}};
  if (is_page) loading_.erase(kNewTab);
  if (!guard_.lets_through(paused, is_page)) {
    request["errorReason"] = "Aborted";  // which leaves the tab as it was
    if (is_page) loading_.erase(frame);
    chromium_.post("Fetch.failRequest", std::move(request));
    return;
  }
  if (is_page) expect(frame, guard_.is_sending() ? kSendTime : kPageTime);
  chromium_.post("Fetch.continueRequest", std::move(request));
}

void Window::hear(std::string_view event, JsonView params, const std::string& session) {
  if (event == "Fetch.requestPaused") {
    judge(params);
  } else if (event == "Fetch.authRequired") {
    chromium_.post("Fetch.continueWithAuth", {{"requestId", params["requestId"].value()},
                                              {"authChallengeResponse", json::object{{"response", "CancelAuth"}}}});
  } else if (event == "Page.javascriptDialogOpening") {
    chromium_.post("Page.handleJavaScriptDialog", {{"accept", guard_.accepts(params)}}, session);
  } else if (event == "Browser.downloadWillBegin") {
    guard_.note(
        fmt::format("The browser makes no downloads, so {} was not saved.", one_line(params["url"].text(), 300)));
  } else if (event == "Target.attachedToTarget") {
    adopt(params);
  } else if (event == "Target.detachedFromTarget") {
    loading_.erase(params["targetId"].string());
    std::erase_if(tabs_, [&](const Tab& one) { return params["sessionId"] == one.session; });
  } else if (event == "Inspector.targetCrashed") {
    throw ChromiumLost("the page has crashed");
  } else {
    hear_of_loading(event, params);
  }
}

void Window::hear_of_loading(std::string_view event, JsonView params) {
  const auto frame = params["frameId"].string();
  const auto request = params["requestId"].string();
  auto* const its_tab = find_tab(frame);
  if (event == "Page.windowOpen") expect(kNewTab, kPartTime);
  if (event == "Page.frameStartedLoading" ||
      (event == "Page.frameRequestedNavigation" && params["disposition"] == "currentTab"))
    expect(frame, kPartTime);
  if (event == "Page.frameStoppedLoading" || event == "Page.frameDetached") loading_.erase(frame);
  if (auto* shown = event == "Page.frameNavigated" ? find_tab(params["frame"]["id"].text()) : nullptr) {
    shown->has_loaded = true;
    if (params["frame"]["unreachableUrl"] && shown->status < 400) shown->status = 0;
  }
  if (event == "Network.requestWillBeSent" &&
      is_one_of(params["type"].text(), {"Document", "XHR", "Fetch", "Script"})) {
    const bool sends = guard_.is_sending() && params["request"]["method"] != "GET";
    has_fetched_ = has_fetched_ || params["type"] == "XHR" || params["type"] == "Fetch";
    if (sends) unanswered_.insert(request);
    if (params["type"] != "Document") expect(request, sends ? kSendTime : kPartTime);
  }
  if (event == "Network.responseReceived" || params["redirectResponse"]) unanswered_.erase(request);
  if (event == "Network.responseReceived" && params["type"] == "Document" && its_tab != nullptr)
    its_tab->status = params["response"]["status"].integer();
  if (event == "Network.loadingFinished" || event == "Network.loadingFailed") loading_.erase(request);
  if (event == "Network.loadingFailed" && params["type"] == "Document" && !params["canceled"].is_true())
    guard_.note(fmt::format("A page or frame could not be loaded: {}.", explain(params["errorText"].text())));
}

}  // namespace karsa::connectors
