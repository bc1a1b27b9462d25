# shellcheck shell=bash
# Finds or installs what ./dev needs. Sourced from the top of the repository.

tools_folder=${XDG_CACHE_HOME:-$HOME/.cache}/objwire/tools
bazel_version=$(<.bazelversion)
bazel_command=()
gcc_version=16
cmake_version=4.4

# GCC and CMake are not among these, as Debian's are too old.
build_packages=(pkg-config python3 libasio-dev libprotobuf-dev protobuf-compiler libspdlog-dev
  libcli11-dev nlohmann-json3-dev libutfcpp-dev libgtest-dev libgmock-dev libbenchmark-dev
  librapidcheck-dev libssl-dev libtomlplusplus-dev libcpp-httplib-dev libsystemd-dev libsimdjson-dev
  libedit-dev python3-dev pybind11-dev libeigen3-dev libleveldb-dev)
test_packages=(etcd-server iproute2 nftables netbase make git python3-pip python3-protobuf python3-numpy
  mypy clang-22)
package_packages=(help2man patchelf dpkg-dev python3-wheel)
peer_packages=(make libgrpc++-dev protobuf-compiler-grpc capnproto libcapnp-dev libzeroc-ice-dev
  zeroc-ice-compilers libomniorb4-dev omniidl nats-server libnats-dev g++ gobjc libgnustep-base-dev
  libzmq3-dev iceoryx libiceoryx-posh-dev libiceoryx-hoofs-dev)
conda_packages=("gxx>=$gcc_version" asio libprotobuf protobuf spdlog gtest gmock benchmark cli11 nlohmann_json utfcpp
  rapidcheck openssl tomlplusplus cpp-httplib libsystemd0 simdjson libedit python pybind11 zlib eigen leveldb)
lint_packages=(clang-format-22 clang-tidy-22 shellcheck mypy)

say() { echo "dev: $*" >&2; }
die() { say "$@" && exit 1; }
have() { command -v "$1" >/dev/null; }
bazel() { "${bazel_command[@]}" "$@"; }

# Installs those of the Debian packages that are missing.
apt_install() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  if ((EUID != 0)); then
    have sudo || die "that needs root, and there is no sudo; run as root: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2
  # SYSTEMD_OFFLINE keeps a packaged server, such as etcd, from being started.
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Usage: need_programs "PROGRAM..." PACKAGE... Where there is no apt, the programs must be there.
need_programs() {
  local program
  have apt-get && { apt_install "${@:2}"; return; }
  for program in $1; do
    have "$program" || die "$program is missing; install your system's equivalents of these Debian packages: ${*:2}"
  done
}

need_peers() { need_programs "omniidl slice2cpp capnp nats-server iox-roudi" "${peer_packages[@]}" "$@"; }

# Usage: at_least VERSION MINIMUM
at_least() { printf '%s\n' "$2" "$1" | sort --check=quiet --version-sort; }

# Usage: write_launcher FILE COMMAND... Unlike a link, it lets a compiler find its own files.
write_launcher() {
  local file=$1 words=("${@:2}")
  mkdir -p "$(dirname "$file")"
  printf '#!/usr/bin/env bash\nexec %s "$@"\n' "${words[*]@Q}" >"$file.$$"
  chmod +x "$file.$$"
  mv "$file.$$" "$file"
}

need_gcc() {
  local compiler found
  for compiler in gcc g++; do
    found=$("$compiler" -dumpfullversion 2>/dev/null) || found=
    at_least "$found" "$gcc_version" ||
      die "objwire needs GCC $gcc_version or later, but $compiler is ${found:-missing}." \
        "Put a newer gcc and g++ first on PATH; conda-forge has them as gxx."
  done
}

# By itself Clang takes the libstdc++ in /usr, which may be older than that of g++.
clang_library_option() { echo "--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"; }

need_clang() {
  need_programs clang-22 clang-22 libclang-rt-22-dev
  write_launcher "$tools_folder/clang/objwire-clang" "$(type -P clang-22)" "$(clang_library_option)"
  PATH=$PATH:$tools_folder/clang
}

need_cmake() {
  local folder=$tools_folder/cmake
  cmake_fits() { at_least "$(cmake --version 2>/dev/null | sed -n 's/^cmake version //p')" "$cmake_version"; }
  cmake_fits && return
  PATH=$folder/bin:$PATH
  cmake_fits || conda_install "$folder" "cmake>=$cmake_version" ||
    die "the tests need CMake $cmake_version or later; put it on PATH, or install micromamba so that it can come from conda-forge"
  hash -r
}

# Prints the PATH for tests: the system's programs, but the compiler and CMake that were checked.
test_path() {
  local folder=$tools_folder/test-path name
  for name in gcc g++ cmake; do write_launcher "$folder/$name" "$(type -P "$name")"; done
  write_launcher "$folder/c++" "$(type -P g++)"
  echo "$folder:/usr/bin:/bin:/usr/local/bin"
}

libraries_present() {
  have protoc && have python3 && have pkg-config &&
    pkg-config --exists openssl protobuf spdlog CLI11 nlohmann_json gmock_main benchmark tomlplusplus cpp-httplib \
      libsystemd python3 pybind11 eigen3 &&
    printf '#include <%s>\n' asio/version.hpp utf8.h simdjson.h histedit.h rapidcheck/Seq.h leveldb/db.h | g++ -E -x c++ - >/dev/null 2>&1
}

# Installs conda-forge packages into a folder of their own. Fails if there is no conda tool.
conda_install() {
  local folder=$1 tool
  shift
  for tool in micromamba mamba conda; do
    have "$tool" || continue
    say "installing $* from conda-forge into $folder"
    rm -rf "$folder"
    "$tool" create -y -q -p "$folder" --override-channels -c conda-forge "$@" >&2 || die "$tool could not install $*"
    return 0
  done
  return 1
}

download_bazel() {
  local target=$1 machine checksum
  case $(uname -sm) in
    "Linux x86_64") machine=x86_64 checksum=115a1b62be95f29e5821d4dddffba1b058905a48019b499919c285e7f708d5e2 ;;
    "Linux aarch64") machine=arm64 checksum=71df04ec724f1b577f1f47ec9a6b81d13f39683f6c3215cacf45fdaf40b2c5c1 ;;
    *) die "install Bazel $bazel_version or bazelisk, and put it on PATH" ;;
  esac
  if ! have curl; then
    have apt-get || die "install curl, or put Bazel $bazel_version on PATH"
    apt_install curl ca-certificates
  fi
  say "downloading Bazel $bazel_version to $target"
  mkdir -p "$(dirname "$target")"
  curl -fsSL -o "$target.part" "https://github.com/bazelbuild/bazel/releases/download/$bazel_version/bazel-$bazel_version-linux-$machine"
  sha256sum --check --status <<<"$checksum  $target.part" || die "the downloaded Bazel has the wrong checksum"
  chmod +x "$target.part"
  mv "$target.part" "$target"
}

need_bazel() {
  local conda=$tools_folder/bazel official=$tools_folder/bazel-$bazel_version name path
  for name in bazelisk bazel; do
    path=$(type -P "$name") || continue
    if [[ $("$path" --version 2>/dev/null) == "bazel ${bazel_version%%.*}."* ]]; then
      bazel_command=("$path")
      return
    fi
  done
  if [[ ! -x $official ]] &&
    { compgen -G "$conda/conda-meta/bazel-$bazel_version-*" >/dev/null || conda_install "$conda" "bazel=$bazel_version"; }; then
    # The environment is not activated, as the compiler and libraries are the system's.
    bazel_command=(env "JAVA_HOME=$conda/lib/jvm" "$conda/bin/bazel")
    return
  fi
  [[ -x $official ]] || download_bazel "$official"
  bazel_command=("$official")
}

need_build_tools() {
  need_gcc
  if ! libraries_present; then
    have apt-get || die "install your system's equivalents of these Debian packages: ${build_packages[*]}"
    apt_install "${build_packages[@]}"
  fi
  need_bazel
}

need_test_tools() {
  PATH=$PATH:/usr/sbin
  need_programs "etcd ip nft git mypy clang++-22" "${test_packages[@]}"
  need_cmake
}

need_package_tools() { need_programs "help2man patchelf" "${package_packages[@]}"; }

# Puts conda-forge's newest compiler and libraries in place of the system's. Deleting their folder
# has them installed anew.
use_conda_toolchain() {
  local folder=$tools_folder/conda
  local described=$folder/share/pkgconfig
  if [[ ! -e $described/libsystemd.pc ]]; then
    conda_install "$folder" "${conda_packages[@]}" || die "that needs micromamba, mamba or conda"
    # These come with no .pc file, and libsystemd with no headers.
    describe() { printf 'Name: %s\nDescription:\nVersion: 0\nCflags: %s\nLibs: %s\n' "$1" "${2-}" "${3-}" >"$described/$1.pc"; }
    cp -r /usr/include/systemd "$folder/include"
    describe tomlplusplus
    describe cpp-httplib -DCPPHTTPLIB_OPENSSL_SUPPORT
    describe libsystemd "" -l:libsystemd.so.0
  fi
  export PATH=$folder/bin:$PATH CC=$folder/bin/gcc
  export PKG_CONFIG_LIBDIR=$folder/lib/pkgconfig:$described PKG_CONFIG_SYSTEM_INCLUDE_PATH=$folder/include
}

need_linters() {
  local linter
  PATH=$PATH:$tools_folder/linters
  if ! have buildifier || ! have ruff; then
    conda_install "$tools_folder/lint" buildifier ruff ||
      die "buildifier and ruff are missing; put them on PATH, or install micromamba so that they can come from conda-forge"
    mkdir -p "$tools_folder/linters"
    ln -sf "$tools_folder"/lint/bin/{buildifier,ruff} "$tools_folder/linters"
  fi
  for linter in "${lint_packages[@]}" git; do have "$linter" || need_programs "$linter" "$linter"; done
}
