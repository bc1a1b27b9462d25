#!/usr/bin/env bash
# Builds and runs a program in another Bazel workspace, which gets objwire from a git URL as the
# manual says. BAZEL is the command, and BAZEL_CACHE a folder that makes the next run quick.
set -euo pipefail
checkout=$(dirname "$(realpath README.md)")
eval "bazel=(${BAZEL:-bazel})"
cd "$TEST_TMPDIR"
export HOME=$PWD

mkdir objwire project
cp -r "$checkout"/{WORKSPACE,BUILD,runtime,proto,client,third_party,tools} objwire
git -C objwire init --quiet
git -C objwire add .
git -C objwire -c user.name=test -c user.email=test@example.com commit --quiet -m objwire

cd project
for file in WORKSPACE BUILD; do
  sed -n "/^# $file\$/,/^\`\`\`/p" "$checkout/docs/install.md" | sed '$d' >"$file"
done
sed -i "s,OBJWIRE_URL,file://$TEST_TMPDIR/objwire,; s,COMMIT,$(git -C ../objwire rev-parse HEAD)," WORKSPACE
cat >main.cc <<'END'
#include <objwire/objwire.h>

#include <iostream>

int main() {
  const objwire::Class adder = objwire::Define("Adder").Method("add:to:", [](int a, int b) { return a + b; });
  auto server = objwire::Node::Listen("tcp://127.0.0.1:0", {.token = "secret"});
  const auto publication = server.Publish("adder", adder.Send<objwire::Ref, "new">());
  auto client = objwire::Node::Connect({.broker = server.addresses()[0], .token = "secret"});
  std::cout << client.Lookup("adder").Send<int, "add:to:">(2, 3) << '\n';
}
END
# Only what lets Bazel do without a network.
sed -n "s,%workspace%,$TEST_TMPDIR/objwire,; /^common /p" "$checkout/.bazelrc" >.bazelrc

# shellcheck disable=SC2154  # The eval above sets it.
"${bazel[@]}" --batch --output_base="$TEST_TMPDIR/output" build --disk_cache="${BAZEL_CACHE-}" --incompatible_strict_action_env //:main
[[ $(bazel-bin/main) == 5 ]]
