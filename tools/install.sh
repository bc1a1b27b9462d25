#!/usr/bin/env bash
# Usage: install.sh PREFIX, from the top of the repository, after `bazel build //:installed`.
set -euo pipefail
prefix=$1
built=${BUILT:-bazel-bin}
version=$("$built/client/cli/objwire" --version | cut -d ' ' -f 2)

install -D -t "$prefix/bin" "$built"/{broker/objwired,client/cli/objwire,examples/objwire-demo,bench/objwire-bench}
install -D -m 644 -t "$prefix/lib" "$built"/{runtime/libobjwire-runtime.so,client/libobjwire.so}
tools/set_rpath.sh ../lib "$prefix"/bin/objwire{,d,-demo,-bench} "$prefix"/lib/libobjwire{,-runtime}.so
install -D -m 644 -t "$prefix/share/objwire/proto" proto/*.proto
install -D -m 644 -t "$prefix/share/doc/objwire" docs/*.md CHANGELOG.md

mkdir -p "$prefix"/share/{man/man1,bash-completion/completions,zsh/vendor-completions}
help2man --no-info --name "call and inspect live objects" -o "$prefix/share/man/man1/objwire.1" "$prefix/bin/objwire"
help2man --no-info --name "the objwire broker" -o "$prefix/share/man/man1/objwired.1" "$prefix/bin/objwired"
"$prefix/bin/objwire" completion bash >"$prefix/share/bash-completion/completions/objwire"
"$prefix/bin/objwire" completion zsh >"$prefix/share/zsh/vendor-completions/_objwire"
for header in runtime/*.h runtime/internal/*.h client/*.h; do
  target=$header
  [[ $header != client/@(objwire|eigen|json).h ]] || target=${header#client/}
  install -D -m 644 "$header" "$prefix/include/objwire/$target"
done

mkdir -p "$prefix/lib/pkgconfig" "$prefix/lib/cmake/objwire"
sed "s/@VERSION@/$version/" tools/objwire.pc.in >"$prefix/lib/pkgconfig/objwire.pc"
sed "s/@VERSION@/$version/" tools/objwire-config-version.cmake.in >"$prefix/lib/cmake/objwire/objwire-config-version.cmake"
install -m 644 tools/objwire-config.cmake "$prefix/lib/cmake/objwire"
echo "installed objwire $version in $prefix"
