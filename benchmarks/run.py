"""Run the benchmarks beside their peers, and print a table of ratios.

python benchmarks/run.py [NAME ...]    only those whose name holds one of these words
"""

import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from harness import BENCHMARKS, HERE


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main(wanted):
    for path in sorted(HERE.glob("*.py")):
        if path.stem not in ("harness", "measure", "run"):
            import_module(path.stem)
    print(
        "| Work | foldwise | Peer | Peer's | Ratio | Target | Met |\n|---|---|---|---|---|---|---|"
    )
    broken = 0
    for name, function in BENCHMARKS.items():
        if wanted and not any(word in name for word in wanted):
            continue
        try:
            with tempfile.TemporaryDirectory() as scratch:
                for r in function(Path(scratch)):
                    cells = [r.work, f"{figure(r.ours)} {r.unit}", r.peer_name]
                    cells += [
                        f"{figure(r.peer)} {r.unit}",
                        f"{figure(r.ratio)}x",
                        f"{figure(r.target)}x",
                    ]
                    print(
                        "|",
                        " | ".join(cells),
                        "|",
                        "yes" if r.ratio >= r.target else "no",
                        "|",
                        flush=True,
                    )
        except Exception:
            broken += 1
            print(f"{name} did not finish:\n{traceback.format_exc()}", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
