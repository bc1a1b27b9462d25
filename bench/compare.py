"""Runs objwire-bench beside other systems, and prints each ratio against its target.

An unpinned target of 2 or more also needs a p99 and CPU per call no worse than the fastest peer's.
"""

import argparse
import csv
import functools
import json
import os
import statistics
import sys
from pathlib import Path

import peers
from peers import Row

FIGURES = ("calls_per_s", "p99_us", "cpu_us_per_call")


def read_targets() -> list[dict[str, str]]:
    lines = (Path(__file__).parent / "targets.tsv").read_text().splitlines()
    return list(csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t"))


def compare_calls(options: argparse.Namespace, target: dict[str, str]) -> Row:
    """In alternating rounds, so that the machine's drift reaches both sides."""
    one_core = target["cores"] == "one"
    prefix = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
    rivals = [
        peer for peer in target["peers"].split(",") if peers.program_of(peer) in options.programs
    ]
    peers.build(rivals, options.out)
    ours = [*prefix, str(options.bench), "--seconds", str(options.seconds)]
    ours += ["--workloads", target["workload"], "--transports", target["transport"]]
    rows: list[Row] = []
    for _ in range(options.rounds):
        rows += peers.json_lines(ours)
        for peer in rivals:
            rows.append(
                peers.measure(
                    peer,
                    target["workload"],
                    target["against"],
                    options.seconds,
                    options.out,
                    prefix,
                )
            )

    def medians(peer: str) -> Row:
        own = [row for row in rows if row["peer"] == peer]
        return {"peer": peer} | {key: statistics.median(row[key] for row in own) for key in FIGURES}

    objwire, best = (
        medians("objwire"),
        max(map(medians, rivals), key=lambda row: float(row["calls_per_s"])),
    )
    must_lead = not one_core and float(target["times"]) >= 2
    worse = [key for key in FIGURES[1:] if must_lead and objwire[key] > best[key]]
    return {
        "ratio": objwire["calls_per_s"] / best["calls_per_s"],
        "worse": worse,
        "sides": [objwire, best],
    }


@functools.cache
def dispatch_rows(bench: Path, out: Path, rounds: int) -> list[Row]:
    return [
        row
        for _ in range(rounds)
        for row in peers.json_lines([str(bench), "--dispatch"]) + peers.measure_dispatch(out)
    ]


def compare_dispatch(options: argparse.Namespace, target: dict[str, str]) -> Row:
    def time_of(peer: str) -> float:
        rows = dispatch_rows(options.bench, options.out, options.rounds)
        return statistics.median(
            float(row["ns_per_op"])
            for row in rows
            if (row["peer"], row["workload"]) == (peer, target["workload"])
        )

    sides = [{"peer": peer, "ns_per_op": time_of(peer)} for peer in ("objwire", target["peers"])]
    return {"ratio": time_of(target["peers"]) / time_of("objwire"), "worse": [], "sides": sides}


def describe(side: Row) -> str:
    if "ns_per_op" in side:
        return f"{side['peer']} {side['ns_per_op']:.2f} ns"
    return f"{side['peer']} {side['calls_per_s']:,.0f}/s, p99 {side['p99_us']:.0f} us, CPU {side['cpu_us_per_call']:.1f} us"


def main() -> int:
    targets = read_targets()
    stages = list(dict.fromkeys(target["stage"] for target in targets))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", required=True, type=Path, help="objwire-bench")
    parser.add_argument("--out", required=True, type=Path, help="where the peers are built")
    parser.add_argument("--seconds", type=float, default=0.5, help="the length of each run")
    parser.add_argument("--rounds", type=int, default=3, help="runs to take the median of")
    parser.add_argument(
        "--programs",
        default="floor,bulk,iceoryx,zeromq,omniorb,ice,grpc,capnp,nats",
        help="the peers to run",
    )
    parser.add_argument("--save", type=Path, help="a file for the results, as chart.py reads them")
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(stages)}; by default all")
    options = parser.parse_args()
    options.programs = options.programs.split(",")
    if unknown := set(options.stages) - set(stages):
        parser.error(f"no such stage: {', '.join(unknown)}")

    results, missed = [], 0
    for target in targets:
        dispatch = target["stage"] == "dispatch"
        wanted = dispatch or any(
            peers.program_of(peer) in options.programs for peer in target["peers"].split(",")
        )
        if target["stage"] not in (options.stages or stages) or not wanted:
            continue
        result = (compare_dispatch if dispatch else compare_calls)(options, target)
        met = result["ratio"] >= float(target["times"]) and not result["worse"]
        missed += not met
        print(
            f"{'met   ' if met else 'missed'} {target['stage']} {target['transport']} {target['workload']}:",
            f"{result['ratio']:.2f}x of {target['times']}x;",
            " vs ".join(map(describe, result["sides"])),
            flush=True,
        )
        results.append(
            {key: target[key] for key in ("stage", "transport", "workload", "times")} | result
        )
    if options.save:
        options.save.write_text("".join(json.dumps(result) + "\n" for result in results))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
