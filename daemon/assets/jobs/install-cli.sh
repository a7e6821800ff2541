#!/bin/sh
# Runs in a sandbox.
#   install-cli.sh registry                           prints the registry that this machine's npm uses
#   install-cli.sh fetch REGISTRY PACKAGE INTEGRITY   unpacks the package into /job; none of its code runs
#   install-cli.sh install REGISTRY PACKAGE           the same with its dependencies, into /job/node_modules
set -eu
sh /karsa/share/jobs/need-node.sh > /dev/null
if [ "$1" = registry ]; then exec npm config get registry; fi

export NODE_USE_SYSTEM_CA=1

# The download stays on disk: /tmp is memory.
mkdir /job/.download
cd /job/.download
registry=$2
run_npm() {
  npm --registry "$registry" --cache /job/.download --ignore-scripts --no-update-notifier --loglevel error \
    --fetch-retries 1 --fetch-retry-mintimeout 1000 "$@" > /dev/null
}

if [ "$1" = install ]; then
  # npm would build a dependency that comes from git, and so run its scripts.
  run_npm install --prefix /job --git /bin/false --no-audit --no-fund --save-exact "$3"
else
  run_npm pack "$3"
  pinned=$(printf %s "${4#sha512-}" | base64 -d | od -An -v -tx1 | tr -d ' \n')
  if [ "$(cat ./*.tgz | sha512sum)" != "$pinned  -" ]; then
    echo "The archive is not the one that Karsa pins, so it was not unpacked. Check the registry." >&2
    exit 1
  fi
  tar --extract --gzip --file ./*.tgz --directory /job --strip-components 1
fi
cd /job
rm -r .download
sync --file-system .
