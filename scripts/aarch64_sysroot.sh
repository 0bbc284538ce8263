# Sourced by build.sh: unpacks Debian's arm64 libraries into a folder of the cache. apt gets a state
# of its own there, so nothing of the host changes and root is not needed.

# With all that they depend on.
sysroot_packages=(
  libc6-dev libelf-dev libexif-dev libfmt-dev libgflags-dev libgif-dev libgmock-dev
  libgoogle-glog-dev libhwy-dev libjpeg62-turbo-dev libprotobuf-dev libre2-dev libstb-dev
  libtinfo-dev libwebp-dev libxxhash-dev libcli11-dev libminizip-dev nlohmann-json3-dev
)
sysroot="$cache/sysroot-aarch64-$(sha256sum <<<"${sysroot_packages[*]}" | cut -c1-16)"

unpack_sysroot() {
  [[ ! -d $sysroot ]] || return 0
  echo "Unpacking Debian's arm64 libraries into $sysroot" >&2
  local work="$sysroot.partial" package link
  rm -rf "$work"
  mkdir -p "$work"/{root,lists/partial,archives/partial}
  touch "$work/status"
  # The host's hooks would act on the host.
  printf '#clear %s;\n' APT::Update::Post-Invoke{,-Success} APT::Architectures >"$work/apt.conf"
  local apt=(apt-get -qq -c "$work/apt.conf" -o APT::Architecture=arm64
    -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$work" -o "Dir::State::status=$work/status"
    -o "Dir::Cache=$work" -o Debug::NoLocking=1)
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --download-only --no-install-recommends "${sysroot_packages[@]}" >&2
  for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$work/root"; done

  # Of LLVM's 300 MB only two archives are needed. Its headers serve every architecture.
  (cd "$work" && "${apt[@]}" download "llvm-$(llvm-config --version | cut -d. -f1)-dev" >&2)
  dpkg-deb --fsys-tarfile "$work"/llvm-*.deb |
    tar -x -C "$work/root" --wildcards '*/libLLVMSupport.a' '*/libLLVMDemangle.a'

  # An absolute link would lead to the host's file.
  find "$work/root" -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
    ln -sfnr "$work/root$(readlink "$link")" "$link"
  done
  mv "$work/root" "$sysroot"
  rm -rf "$work"
}

set_up_sysroot() {
  is_debian_12 ||
    fail "the cross build needs Debian 12" "run it in a Debian 12 container, or build on the board"
  [[ -d $sysroot ]] || with_lock unpack_sysroot
}
