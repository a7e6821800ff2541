// Built in, since Karsa passes no environment on to what it starts.
extern "C" {

// The leak checker traces its own process, which neither a sandbox nor the undumpable daemon allows. Freed memory
// that is held back counts in the tests that measure memory.
const char* __asan_default_options() { return "detect_leaks=0:quarantine_size_mb=16"; }
const char* __ubsan_default_options() { return "print_stacktrace=1"; }
const char* __tsan_default_options() { return "report_thread_leaks=0"; }

// GLib and libsecret are not built with TSan, which therefore cannot see their locks. Nor can it see
// the count of an exception's owners, which libstdc++ keeps.
const char* __tsan_default_suppressions() {
  return "called_from_lib:libglib-2.0.so\ncalled_from_lib:libgobject-2.0.so\ncalled_from_lib:libgio-2.0.so\n"
         "called_from_lib:libsecret-1.so\nrace:std::__exception_ptr::exception_ptr::_M_release\n"
         "race:std::runtime_error::~runtime_error\nrace:filesystem_error::~filesystem_error\n";
}
}
