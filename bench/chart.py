"""Reads what `compare.py --save` wrote on standard input, and writes a bar chart as SVG."""

import json
import math
import sys

LEFT, WIDTH, ROW, TOP = 230, 430, 22, 50
LEAST, MOST = 0.5, 16
TITLES = {
    "tcp": "TCP",
    "tls": "TLS",
    "local": "One host",
    "relay": "Through the broker",
    "cluster": "Across two brokers",
}


def x_of(ratio: float) -> float:
    return LEFT + WIDTH * math.log(max(ratio, LEAST) / LEAST) / math.log(MOST / LEAST)


def main() -> None:
    results = [row for row in map(json.loads, sys.stdin) if row["stage"] != "dispatch"]
    bottom = TOP + ROW * len(results)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{bottom + 30}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="24" font-size="14">Calls a second, in multiples of the fastest peer. The black mark is the target.</text>',
        sep="\n",
    )
    for ratio in (1, 2, 4, 8, 16):
        print(f'<path d="M{x_of(ratio):.0f} {TOP - 6}V{bottom}" stroke="#ddd"/>')
        print(f'<text x="{x_of(ratio):.0f}" y="{bottom + 16}" text-anchor="middle">{ratio}×</text>')
    for index, row in enumerate(results):
        y, ratio, target = TOP + ROW * index, row["ratio"], float(row["times"])
        label = f"{TITLES[row['transport']]}, {row['workload']}" + (
            ", one core" if row["stage"] == "one-core" else ""
        )
        left, right = sorted((x_of(1), x_of(ratio)))
        colour = "#2a6fb0" if ratio >= target else "#d9822b"
        print(
            f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{label}</text>',
            f'<rect x="{left:.0f}" y="{y}" width="{max(right - left, 1):.0f}" height="15" fill="{colour}"/>',
            f'<path d="M{x_of(target):.0f} {y - 2}v19" stroke="black" stroke-width="2"/>',
            f'<text x="{max(right, x_of(target)) + 6:.0f}" y="{y + 12}">{ratio:.1f}× {row["sides"][1]["peer"]}</text>',
            sep="\n",
        )
    print("</svg>")


if __name__ == "__main__":
    main()
