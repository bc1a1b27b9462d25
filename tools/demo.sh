#!/usr/bin/env bash
# Usage: demo.sh OBJWIRED OBJWIRE-DEMO DEMO-CLIENT OBJWIRE
set -euo pipefail
broker=$1 service=$2 client=$3 cli=$4

folder=$(mktemp -d /tmp/objwire-XXXXXX)
started=()
clean_up() {
  ((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null || true
  wait
  rm -rf "$folder"
}
trap clean_up EXIT

objwire() {
  printf '\n$ objwire %s\n' "$*"
  "$cli" "$@"
}

export OBJWIRE_BROKER=unix://$folder/broker.sock
"$broker" --quiet --listen "$OBJWIRE_BROKER" &
started+=($!)
"$service" &
started+=($!)
"$cli" wait demo

printf '\nFrom C++ (examples/demo/client.cc):\n'
"$client"
objwire list
objwire describe demo
objwire call demo echo: '{"volts": [1.5, 2]}'
objwire call demo add:to: 2 3
