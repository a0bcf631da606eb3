"""The search for bugs: scenarios are derived, faults are chosen, and each run is judged.

explorer --> derivation (edits), ordering --> judge (baselines, comparison) --> shrinking, report
"""
