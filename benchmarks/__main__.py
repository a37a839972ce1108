"""`python -m benchmarks [NAME...]`. Set ROUNDS for more or fewer than three."""

import sys
from importlib import import_module

USUAL = "throughput lateness latency postgres shapes rehearsal paging interfaces growth"
"""migration, aws_cost, aws_limits, aws_start and chart run only by name."""

for name in sys.argv[1:] or USUAL.split():
    import_module(f"benchmarks.{name}").main()
