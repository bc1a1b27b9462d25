"""Times calls over TCP from Python, beside gRPC's Python client. Both servers are in C++."""

import argparse
import importlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import objwire
import peers

Call = Callable[[], object]


def measure(call: Call, seconds: float) -> tuple[float, float, float]:
    """Calls a second, and the p99 and this process's CPU per call in microseconds."""
    call()
    cpu, marks = time.process_time(), [time.perf_counter()]
    while marks[-1] - marks[0] < seconds:
        call()
        marks.append(time.perf_counter())
    cpu = time.process_time() - cpu
    each = sorted(end - start for start, end in zip(marks, marks[1:], strict=False))
    return len(each) / sum(each), each[len(each) * 99 // 100] * 1e6, cpu / len(each) * 1e6


def workloads(ours: str, theirs: str) -> dict[str, tuple[Call, Call]]:
    grpc, messages = map(importlib.import_module, ("grpc", "messages_pb2"))
    channel = grpc.insecure_channel(theirs)
    add, echo, echo_records = (
        channel.unary_unary(f"/wire.Bench/{name}", request.SerializeToString, reply.FromString)
        for name, request, reply in (
            ("Add", messages.Operands, messages.Sum),
            ("Echo", messages.Bytes, messages.Bytes),
            ("EchoRecords", messages.RecordList, messages.RecordList),
        )
    )
    service = objwire.connect(ours, token="bench")["bench"]
    blob = bytes(range(256)) * 4096
    records = [{"id": i, "name": f"record-{i}", "score": i / 2} for i in range(10_000)]
    ready = messages.RecordList(items=records)

    def records_through_grpc() -> object:
        reply = echo_records(messages.RecordList(items=records))
        return [{"id": r.id, "name": r.name, "score": r.score} for r in reply.items]

    return {
        "sync": (lambda: service.add(2, 3), lambda: add(messages.Operands(a=2, b=3)).value),
        "echo1m": (lambda: service.echo(blob), lambda: echo(messages.Bytes(data=blob)).data),
        "records10k": (lambda: service.echoRecords(records), records_through_grpc),
        # gRPC's best case: a message that is already built, and a reply that is never read.
        "records10k-unread": (
            lambda: service.echoRecords(records),
            lambda: len(echo_records(ready).items),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", required=True, type=Path, help="objwire-bench")
    parser.add_argument("--out", required=True, type=Path, help="where the peers are built")
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of each run")
    options = parser.parse_args()
    peers.build(["grpc"], options.out)
    with peers.Run([]) as run:
        protoc = ["protoc", f"-I{peers.SOURCES}", f"--python_out={run.folder}", "messages.proto"]
        subprocess.run(protoc, check=True)
        sys.path.append(str(run.folder))
        ours = run.start(options.bench, "--role", "listener", "--address", "tcp://127.0.0.1:0")
        theirs = run.start(options.out / "peer-grpc", "server", "grpc", "tcp", 0, "sync", 600)
        for name, calls in workloads(run.line(ours), run.line(theirs)).items():
            if name != "records10k-unread" and calls[0]() != calls[1]():
                sys.exit(f"{name}: the replies differ")
            rounds = [[measure(call, options.seconds) for call in calls] for _ in range(3)]
            sides = [
                [statistics.median(figure) for figure in zip(*side, strict=True)]
                for side in zip(*rounds, strict=True)
            ]
            texts = [
                f"{rate:,.0f}/s, p99 {p99:,.0f} us, CPU {cpu:,.0f} us" for rate, p99, cpu in sides
            ]
            print(
                f"{name}: {sides[0][0] / sides[1][0]:.2f}x; objwire {texts[0]} vs gRPC {texts[1]}"
            )


if __name__ == "__main__":
    main()
