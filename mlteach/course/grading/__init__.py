"""Grading: release copies, run what comes back under confinement, and write the results."""

SECONDS, GIGABYTES = 30, 2  # the default limits: for each statement, and for each notebook
