#include "privhelper/syscall_filter.hpp"

#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <memory>
#include <sstream>

#include "privhelper/mounts.hpp"

namespace karsa::helper {
namespace {

// Left out on purpose: io_uring, bpf, keyctl, ptrace, perf_event_open, userfaultfd, every mount and namespace
// call, and those whose flags lie in memory where no filter sees them (clone3, openat2).
constexpr const char* kAllowedCalls = R"(
  read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup dup2 dup3
  open openat creat pipe pipe2 fcntl ioctl flock sendfile splice tee copy_file_range readahead fadvise64
  fsync fdatasync sync syncfs sync_file_range fallocate truncate ftruncate memfd_create
  stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64
  getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat rename renameat renameat2 link linkat unlink unlinkat
  symlink symlinkat readlink readlinkat chmod fchmod fchmodat chown fchown lchown fchownat umask
  utime utimes utimensat futimesat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr
  setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
  brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall membarrier
  pkey_alloc pkey_free pkey_mprotect get_mempolicy
  clone fork vfork execve execveat exit exit_group wait4 waitid kill tkill tgkill pidfd_open pidfd_send_signal
  getpid getppid gettid getpgid getpgrp setpgid getsid setsid prctl arch_prctl personality
  getuid geteuid getgid getegid getresuid getresgid getgroups capget capset
  setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups
  getrlimit setrlimit prlimit64 getrusage getpriority setpriority ioprio_get ioprio_set times sysinfo uname
  sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getscheduler
  sched_setscheduler sched_getattr sched_setattr sched_get_priority_max sched_get_priority_min getcpu
  futex futex_waitv set_tid_address set_robust_list rseq getrandom restart_syscall
  rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo
  rt_tgsigqueueinfo sigaltstack signalfd signalfd4 pause alarm getitimer setitimer
  time gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep timer_create timer_delete
  timer_gettime timer_settime timer_getoverrun timerfd_create timerfd_gettime timerfd_settime
  poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
  eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
  bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
  sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg
  shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
  seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self
)";
constexpr const char* kSetUpCalls = "openat2 open_tree mount_setattr move_mount";

class Rules {
 public:
  explicit Rules(uint32_t otherwise) : context_(::seccomp_init(otherwise), ::seccomp_release) {
    require(context_ ? 0 : -ENOMEM);
    require(::seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
    require(::seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2));
  }

  void add(uint32_t action, const char* names, const std::vector<scmp_arg_cmp>& conditions = {}) {
    std::istringstream words(names);
    for (std::string name; words >> name;) {
      const int call = ::seccomp_syscall_resolve_name(name.c_str());
      if (call < 0 && call != __NR_SCMP_ERROR) continue;  // known, but absent from this architecture
      require(::seccomp_rule_add_array(context_.get(), action, call, conditions.size(), conditions.data()));
    }
  }

  std::vector<sock_filter> compile() const {
    const Fd file(check(::memfd_create("filter", MFD_CLOEXEC), "compile the system call filter"));
    require(::seccomp_export_bpf(context_.get(), file.get()));
    std::vector<sock_filter> program(static_cast<size_t>(status_of(file).st_size) / sizeof(sock_filter));
    check(::pread(file.get(), program.data(), program.size() * sizeof(sock_filter), 0), "read the filter");
    return program;
  }

 private:
  static void require(int result) {
    if (result < 0) throw std::system_error(-result, std::generic_category(), "build the system call filter");
  }
  std::unique_ptr<void, void (*)(void*)> context_;
};

// The kernel reads 32 bits of these arguments, so the rest must not decide.
scmp_arg_cmp equals(unsigned argument, uint32_t value) { return {argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value}; }
scmp_arg_cmp has_bit(unsigned argument, uint32_t bit) { return {argument, SCMP_CMP_MASKED_EQ, bit, bit}; }

std::vector<sock_filter> compile_allow_list() {
  Rules rules(SCMP_ACT_ERRNO(ENOSYS));
  rules.add(SCMP_ACT_ALLOW, kAllowedCalls);
  rules.add(SCMP_ACT_ALLOW, kSetUpCalls);
  for (const int family : {AF_UNIX, AF_INET, AF_INET6}) {
    rules.add(SCMP_ACT_ALLOW, "socket socketpair", {equals(0, family)});
  }
  rules.add(SCMP_ACT_ALLOW, "socket", {equals(0, AF_NETLINK), equals(2, NETLINK_ROUTE)});
  return rules.compile();
}

std::vector<sock_filter> compile_refusals(std::initializer_list<uint32_t> mode_bits) {
  constexpr uint32_t kRefuse = SCMP_ACT_ERRNO(EPERM);
  Rules rules(SCMP_ACT_ALLOW);
  rules.add(SCMP_ACT_ERRNO(ENOSYS), kSetUpCalls);
  rules.add(kRefuse, "clone", {has_bit(0, CLONE_NEWUSER)});  // other namespaces need a capability
  rules.add(kRefuse, "ioctl", {equals(1, TIOCSTI)});
  rules.add(kRefuse, "ioctl", {equals(1, TIOCLINUX)});
  for (const auto bit : mode_bits) {
    rules.add(kRefuse, "chmod fchmod creat mknod", {has_bit(1, bit)});
    rules.add(kRefuse, "fchmodat mknodat", {has_bit(2, bit)});
    for (const int creates : {O_CREAT, O_TMPFILE}) {
      rules.add(kRefuse, "open", {has_bit(1, creates), has_bit(2, bit)});
      rules.add(kRefuse, "openat", {has_bit(2, creates), has_bit(3, bit)});
    }
  }
  return rules.compile();
}

void load(const std::vector<sock_filter>& program) {
  const sock_fprog filter{static_cast<uint16_t>(program.size()), const_cast<sock_filter*>(program.data())};
  check(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter), "load the system call filter");
}

}  // namespace

SyscallFilter::SyscallFilter()
    : allow_list_(compile_allow_list()),
      refusals_(compile_refusals({S_ISUID, S_ISGID})),
      refusals_but_setgid_(compile_refusals({S_ISUID})) {}

void SyscallFilter::allow_listed_calls_only() const { load(allow_list_); }

void SyscallFilter::refuse_dangerous_uses(SetgidBit setgid) const {
  load(setgid == SetgidBit::allowed ? refusals_but_setgid_ : refusals_);
}

}  // namespace karsa::helper
