#!/bin/sh
# Sourced by the other scripts here.

# Usage: node_reserve_mb NODE
# Node maps up to 512 MiB for code as it starts, which the bound counts although it lies unused.
node_reserve_mb() {
  "$1" --v8-pool-size=1 -p '/VmData:\s*(\d+)/.exec(fs.readFileSync("/proc/self/status"))[1] >> 10'
}

# Usage: bound_memory MEMORY_MB
# Holds where there is no cgroup. Thread stacks count too, though little of them is used, hence the margin.
# shellcheck disable=SC3045 # dash, bash and busybox all have it
bound_memory() {
  ulimit -c 0
  ulimit -d $((($1 + 128) * 1024))
}
