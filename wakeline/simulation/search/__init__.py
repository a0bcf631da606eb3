"""The search for bugs: scenarios and faults are generated, and each run is judged.

explorer --> generation/planner --> workers --> trials --> judge --> oracles (baselines, comparison)
                    ^                             |
                    +--- coverage, what was seen -+--> shrinking, report
"""
