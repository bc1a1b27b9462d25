#!/usr/bin/env bash
# Installs into a scratch prefix, builds against it as a user would, and checks that misuse of the
# API fails to compile with a message that says what to do.
set -euo pipefail
prefix=$TEST_TMPDIR/prefix
BUILT=. tools/install.sh "$prefix"
read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs objwire)
top=$PWD
cd "$TEST_TMPDIR"

c++ -std=c++20 -Wall -Wextra -Werror "$top/examples/life_cycle/main.cc" "${flags[@]}" -o life_cycle
./life_cycle | diff - "$top/examples/life_cycle/expected.txt"
ldd "$prefix/bin/objwired" | grep -c "$prefix/bin/../lib/libobjwire" | grep -qx 2
"$prefix/bin/objwire-bench" --workloads sync,chain --transports tcp,local,relay --seconds 0.01 | grep -c '"calls_per_s"' | grep -qx 6
if grep -rlE '#include <(asio|spdlog|google)' "$prefix/include"; then exit 1; fi

cat >misuse.cc <<'EOF'
#include <objwire/objwire.h>
struct Undeclared { int x; };
struct Other { void Run() {} };
void Misuse(objwire::Ref ref) {
  ref.Send<int, "add:to:">(1);
  ref.Send<std::string_view, "name">();
  objwire::Define("A").Method("take:", [](Undeclared) {});
  objwire::Define<Undeclared>("B").Method("run", &Other::Run);
  objwire::Define("C").Method("later", [](objwire::Reply<int>) { return 1; });
  ref.SendAsync<int, "count">().Pipeline();
}
EOF
if c++ -std=c++20 -fsyntax-only misuse.cc "${flags[@]}" 2>errors; then exit 1; fi
for message in "one argument for each colon" "ask for std::string" "declare its fields with OBJWIRE_STRUCT" \
  "belongs to another C++ class" "takes a Reply must return void" "returns an object can be pipelined"; do
  grep -qF "$message" <(grep 'static assertion failed' errors) || { echo "no error says: $message" && exit 1; }
done
