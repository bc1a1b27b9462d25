#!/usr/bin/env bash
# Usage: package.sh FOLDER, from the top of the repository, after `bazel build //:installed`.
# Writes a tarball, a wheel and a Debian package there.
set -euo pipefail
umask 022
mkdir -p "$1"
dist=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
version=$("${BUILT:-bazel-bin}/client/cli/objwire" --version | cut -d ' ' -f 2)
summary="Distributed objects for C++, the shell and Python, with no IDL"
root=$work/debian/objwire

make_tarball() {
  tar -C "$root" --owner=0 --group=0 --transform "s,^usr,objwire-$version," \
    -czf "$dist/objwire-$version-linux-$(uname -m).tar.gz" usr
}

make_wheel() {
  local info=$work/wheel/objwire-$version.dist-info python
  python=cp$(pkg-config --modversion python3 | tr -d .)
  tools/stage_python.sh "$work/wheel"
  mkdir "$info"
  printf '%s\n' "Metadata-Version: 2.1" "Name: objwire" "Version: $version" "Summary: $summary" >"$info/METADATA"
  printf '%s\n' "Wheel-Version: 1.0" "Generator: objwire" "Root-Is-Purelib: false" \
    "Tag: $python-$python-linux_$(uname -m)" >"$info/WHEEL"
  "$(pkg-config --variable=prefix python3)/bin/python3" -m wheel pack --dest-dir "$dist" "$work/wheel" >/dev/null
}

make_deb() {
  local depends
  install -D -m 644 -t "$root/lib/systemd/system" broker/daemon/objwired.service
  install -D -m 644 -t "$root/etc/objwire" broker/daemon/objwired.toml
  install -D -t "$root/DEBIAN" tools/debian/postinst
  echo /etc/objwire/objwired.toml >"$root/DEBIAN/conffiles"
  echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
  touch "$work/debian/control"
  # Its warnings are about our own libraries, which have no version in their names.
  # GCC's libraries belong to no package where GCC 16 is newer than the system's.
  depends=$(cd "$work" && dpkg-shlibdeps -O --ignore-missing-info --warnings=0 "$root"/usr/{bin/*,lib/*.so} 2> >(grep -v "can't extract name" >&2))
  printf '%s\n' "Package: objwire" "Version: $version" "Architecture: $(dpkg --print-architecture)" \
    "Maintainer: The objwire project" "Section: net" "Priority: optional" \
    "Depends: passwd, ${depends#shlibs:Depends=}" "Suggests: g++, pkg-config" "Description: $summary" >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist" >/dev/null
}

tools/install.sh "$root/usr" >/dev/null
strip --strip-unneeded "$root"/usr/{bin/*,lib/*.so}
make_tarball
make_wheel
make_deb
ls "$dist"/objwire[-_]"$version"*
