# Source this file from bash or zsh to use the OpenATC that is installed beside it.
OPENATC_HOME=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)
export OPENATC_HOME
# toolkit/bin has python3.7.5, and comes last so that a real one wins.
export PATH="$OPENATC_HOME/bin:$PATH:$OPENATC_HOME/toolkit/bin"
export LD_LIBRARY_PATH="$OPENATC_HOME/lib:$OPENATC_HOME/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PKG_CONFIG_PATH="$OPENATC_HOME/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
export CMAKE_PREFIX_PATH="$OPENATC_HOME${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
# As CANN's script does, this makes acl importable. For other vendors, see python -m openatc.vendors.
export PYTHONPATH="$OPENATC_HOME/python:$OPENATC_HOME/share/openatc/vendors/ascend${PYTHONPATH:+:$PYTHONPATH}"

# The variables that CANN's build files and scripts read.
export ASCEND_HOME_PATH="$OPENATC_HOME"
export ASCEND_TOOLKIT_HOME="$OPENATC_HOME"
export ASCEND_INSTALL_PATH="$OPENATC_HOME"
export ASCEND_AICPU_PATH="$OPENATC_HOME"
export DDK_PATH="$OPENATC_HOME"
export INSTALL_DIR="$OPENATC_HOME"
export ASCEND_OPP_PATH="$OPENATC_HOME/opp"
export ASCEND_TENSOR_COMPILER_INCLUDE="$OPENATC_HOME/compiler/include"
export NPU_HOST_LIB="$OPENATC_HOME/runtime/lib64/stub"
export TOOLCHAIN_DIR="$OPENATC_HOME/toolkit/toolchain/hcc"
export OPP_CUSTOM_VENDOR="${OPP_CUSTOM_VENDOR:-customize}"

if [ -n "${BASH_VERSION:-}" ] && type complete >/dev/null 2>&1; then
  . "$OPENATC_HOME/share/bash-completion/completions/omtool"
fi
