# Source this file from bash or zsh to use the OpenATC that is installed beside it.
OPENATC_HOME=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)
export OPENATC_HOME
export PATH="$OPENATC_HOME/bin:$PATH"
export LD_LIBRARY_PATH="$OPENATC_HOME/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PKG_CONFIG_PATH="$OPENATC_HOME/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
export CMAKE_PREFIX_PATH="$OPENATC_HOME${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
