"""What to try next. Nothing here runs a controller, or does I/O.

planner --> moves (a longer or another scenario) --> edits --> values --> patterns
        --> ordering (a fault)

Hypothesis does not fit here. A search has time for some hundreds of runs, so it must try each thing
once before any twice, follow branch coverage, and use several processes. Hypothesis draws at
random, in one process, and without coverage.
"""
