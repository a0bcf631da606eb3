"""The search for bugs: scenarios and faults are generated, and each run is judged.

explorer --> generation/ --> workers --> trials --> generated, judge --> oracles/ --> baselines
                 ^                         |
                 +-- coverage, and what ---+--> shrinking --> report
                     the controller did
"""
