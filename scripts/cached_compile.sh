#!/usr/bin/env bash
# Runs a compiler command through ccache, so that all checkouts share the results.
set -eu

# Paths are hashed relative to the checkout.
export CCACHE_BASEDIR=${0%/scripts/*} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
export CCACHE_SLOPPINESS=include_file_ctime,include_file_mtime

# Checkouts that build at once with one compiler take turns at each source, so only the first
# compiles it.
locks="${XDG_CACHE_HOME:-${HOME:-}/.cache}/openatc/locks"
source=${!#}
source=${source#"$CCACHE_BASEDIR/"}
if [[ -w $locks ]] || mkdir -p "$locks" 2>/dev/null; then
  exec flock "$locks/${1##*/}-${source//\//-}" ccache "$@"
fi
exec ccache "$@"
