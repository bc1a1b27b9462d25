#!/usr/bin/env bash
# Makes the packages, and uses each as a stranger would, away from the build tree.
set -euo pipefail
BUILT=. tools/package.sh "$TEST_TMPDIR/dist"
top=$PWD
cd "$TEST_TMPDIR"

dpkg-deb --extract dist/*.deb deb
for file in usr/bin/objwired usr/lib/libobjwire.so usr/include/objwire/objwire.h usr/share/man/man1/objwire{,d}.1 \
  usr/share/bash-completion/completions/objwire usr/share/zsh/vendor-completions/_objwire \
  lib/systemd/system/objwired.service; do
  test -s "deb/$file"
done
dpkg-deb --field dist/*.deb Depends | grep -q libprotobuf
deb/usr/bin/objwired --check --config deb/etc/objwire/objwired.toml

mkdir prefix project
tar -C prefix --strip-components=1 -xf dist/*.tar.gz
if readelf -d prefix/bin/* prefix/lib/*.so | grep _solib; then exit 1; fi
prefix/bin/objwire --version
sed -n '/^# CMakeLists.txt$/,/^```/p' "$top/docs/install.md" | sed '$d' >project/CMakeLists.txt
cp "$top/examples/life_cycle/main.cc" project
cmake -S project -B build -DCMAKE_PREFIX_PATH="$PWD/prefix"
cmake --build build
build/main | diff - "$top/examples/life_cycle/expected.txt"

python3 -m pip install --quiet --no-index --target site dist/*.whl
PYTHONPATH=site python3 - <<'END'
import objwire

class Adder:
    def add(self, a, b):
        return a + b

server = objwire.listen("tcp://127.0.0.1:0", token="secret")
with server.publish("adder", Adder()):
    assert objwire.connect(server.addresses[0], token="secret")["adder"].add(2, 3) == 5
assert "/site/" in objwire.__file__
END
