#!/bin/sh
# Runs in a sandbox.
#   install-cli.sh registry                           prints the registry that this machine's npm uses
#   install-cli.sh fetch REGISTRY PACKAGE INTEGRITY   unpacks the package into /job; none of its code runs
set -eu
if ! command -v npm > /dev/null; then
  echo "npm is not installed under /usr; install it with apt or dnf." >&2
  exit 1
fi
if [ "$1" = registry ]; then exec npm config get registry; fi

# Node does not use the system's certificate authorities unless it is told to.
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  if [ -f "$bundle" ]; then export NODE_EXTRA_CA_CERTS="$bundle"; fi
done

# The download stays on disk: /tmp is memory.
mkdir /job/.download
cd /job/.download
npm pack --registry "$2" --cache . --ignore-scripts --no-update-notifier --loglevel error \
  --fetch-retries 1 --fetch-retry-mintimeout 1000 "$3" > /dev/null

pinned=$(printf %s "${4#sha512-}" | base64 -d | od -An -v -tx1 | tr -d ' \n')
if [ "$(cat ./*.tgz | sha512sum)" != "$pinned  -" ]; then
  echo "The archive is not the one that Karsa pins, so it was not unpacked. Check the registry." >&2
  exit 1
fi
tar --extract --gzip --file ./*.tgz --directory /job --strip-components 1
cd /job
rm -r .download
sync --file-system .
