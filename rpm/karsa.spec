# Everything here is plain shell, without Fedora's cmake, systemd and SELinux macros. Debian's rpm lacks those and
# would ship them as text, and this way the scriptlets that are tested on Debian are the ones that Fedora gets.

# Build with "--without selinux" to leave out karsa-selinux.
%bcond_without selinux

%{!?_unitdir:%global _unitdir %{_prefix}/lib/systemd/system}
%{!?_sysusersdir:%global _sysusersdir %{_prefix}/lib/sysusers.d}
%{!?_tmpfilesdir:%global _tmpfilesdir %{_prefix}/lib/tmpfiles.d}

%if "%{_vendor}" == "debian"
# Debian's rpm makes no debuginfo package, so it leaves symbols in, and its -g would only slow the build.
%global optflags -O2
%global _build_id_links none
%global install_options --strip
%endif

# A process or a socket keeps the domain that it started with, and no agent may move files while they are labelled,
# so Karsa is stopped around a change of policy.
%global before_policy_change %{expand:running=
if [ -d /run/systemd/system ] && selinuxenabled && systemctl --quiet is-active karsa.socket; then
  running=yes
  karsa stop > /dev/null
fi}
%global after_policy_change %{expand:if selinuxenabled && load_policy; then
  restorecon -RFi %{_sysconfdir}/karsa /run/karsa %{_prefix}/lib/karsa %{_datadir}/karsa %{_localstatedir}/lib/karsa
fi
if [ -n "$running" ]; then systemctl start karsa.socket karsa.service || :; fi}

Name:           karsa
Version:        0.1.0
Release:        1%{?dist}
Summary:        Keeps AI agents working on a server, each in a sandbox
License:        MIT
# rpm/build-package makes this from a checkout.
Source0:        karsa-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  boost-devel >= 1.81
BuildRequires:  boost-static
BuildRequires:  cctz-devel
BuildRequires:  cli11-devel
# CMakeLists.txt checks their versions, since new enough ones often come from outside the package manager.
BuildRequires:  cmake
BuildRequires:  gcc-c++
BuildRequires:  libstdc++-static
BuildRequires:  ninja-build
BuildRequires:  pkgconfig(fmt)
BuildRequires:  pkgconfig(gmime-3.0)
BuildRequires:  pkgconfig(libcap)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libical)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libsecret-1)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libxml-2.0)
BuildRequires:  pkgconfig(openssl)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(tomlplusplus)
BuildRequires:  pkgconfig(yaml-0.1)
%if %{with selinux}
BuildRequires:  bzip2
BuildRequires:  make
BuildRequires:  selinux-policy-devel
%endif

Requires:       ca-certificates
Requires:       dbus-daemon
Requires:       git-core >= 2.38
Requires:       gnome-keyring
Requires:       gzip
# By path, because the package that has it is named differently from one release to the next.
Requires:       /usr/bin/esbuild
Requires:       /usr/bin/exiftool
Requires:       shadow-utils
Requires:       tar
Requires:       tzdata
Requires(post): coreutils
Requires(post): shadow-utils
Requires(preun): shadow-utils
Recommends:     /usr/bin/curl
Recommends:     gh
# It is needed, but dnf cannot see one from nodejs.org.
Recommends:     nodejs(engine) >= 26
Recommends:     ripgrep
Suggests:       chromium
Suggests:       openssh-clients
# Karsa also runs without systemd, but where both are installed together, systemd comes first.
OrderWithRequires(post): systemd
OrderWithRequires(preun): systemd
%if %{with selinux}
Suggests:       karsa-selinux
%endif

%description
Karsa is a system service that runs coding agents such as Claude Code, Codex
and OpenCode. Each agent runs as its own OS user in a sandbox, sees only the
folders that it was given, and never holds its model key. People talk to the
agents from the command line.

%if %{with selinux}
%package selinux
Summary:        SELinux policy for Karsa
BuildArch:      noarch
Requires:       karsa = %{version}
# A module may not load into a policy that is older than the one that it was built against.
Requires(post): selinux-policy-base%{?_selinux_policy_version: >= %{_selinux_policy_version}}
# It brings in libselinux-utils, which has selinuxenabled.
Requires(post): policycoreutils
Requires(postun): policycoreutils

%description selinux
A policy module that confines Karsa's daemon, its helper and its agents, each
in a domain of its own.
%endif

%prep
%setup -q

%build
%set_build_flags
cmake -S . -B build -G Ninja -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX=%{_prefix} -DKARSA_UNIT_DIR=%{_unitdir}
cmake --build build --parallel %{_smp_build_ncpus}
%if %{with selinux}
make -C selinux -f %{_datadir}/selinux/devel/Makefile karsa.pp
bzip2 -9 selinux/karsa.pp
%endif

%install
DESTDIR=%{buildroot} cmake --install build %{?install_options}
# Debian's rpm fails to do this itself, as its script for it is not written for Debian's /bin/sh.
gzip -9n %{buildroot}%{_mandir}/man1/*.1
%if %{with selinux}
install -D -m 644 -t %{buildroot}%{_datadir}/selinux/packages selinux/karsa.pp.bz2
install -D -m 644 -t %{buildroot}%{_datadir}/selinux/devel/include/distributed selinux/karsa.if
%endif

%check
# The installed program starts, and has this file's version.
%{buildroot}%{_bindir}/karsa --version | grep -Fw %{version}

%post
karsa prepare || exit
if [ "$1" -eq 1 ] && command -v systemctl > /dev/null; then
  systemctl --no-reload preset karsa.service karsa.socket || :
fi

%preun
if [ "$1" -eq 0 ]; then
  karsa stop > /dev/null || :
  if command -v systemctl > /dev/null; then
    systemctl --no-reload disable karsa.service karsa.socket || :
  fi
  # No file is an agent's on disk, and a later start makes the users again.
  karsa prepare --remove-users || :
fi

%postun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
fi

%posttrans
# By now the old version's files are gone and the new policy is loaded. A first install has nothing to restart.
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  # Together, so that runs finish first and the daemon never meets a helper of another version.
  systemctl try-restart karsa.service karsa-privhelper.service karsa-keyring.service || :
elif [ -S /run/karsa/karsa.sock ]; then
  karsa stop > /dev/null && karsa start > /dev/null || :
fi

%if %{with selinux}
%post selinux
%{before_policy_change}
# 200 is the priority of modules that come in packages, above the distribution's and below the administrator's.
semodule --noreload --priority 200 --install %{_datadir}/selinux/packages/karsa.pp.bz2
status=$?
%{after_policy_change}
exit $status

%postun selinux
[ "$1" -eq 0 ] || exit 0
%{before_policy_change}
semodule --noreload --priority 200 --remove karsa
%{after_policy_change}
%endif

%files
# The state in /var/lib/karsa and the keyring's password are not listed, even as ghosts: an erase would delete them.
%license debian/copyright
%doc README.md
%{_bindir}/karsa
%{_prefix}/lib/karsa/
%{_datadir}/karsa/
%dir %{_sysconfdir}/karsa
%config(noreplace) %{_sysconfdir}/karsa/karsa.conf
%{_unitdir}/karsa*
%{_sysusersdir}/karsa.conf
%{_tmpfilesdir}/karsa.conf
%{_mandir}/man1/karsa*.1*
%{_datadir}/bash-completion/completions/karsa
%{_datadir}/fish/vendor_completions.d/karsa.fish
%{_datadir}/zsh/site-functions/_karsa

%if %{with selinux}
%files selinux
%license debian/copyright
%{_datadir}/selinux/packages/karsa.pp.bz2
%{_datadir}/selinux/devel/include/distributed/karsa.if
%endif

%changelog
* Sat Jan 02 2027 Karsa maintainers <maintainers@karsa.invalid> - 0.1.0-1
- First release.
