"""The test report: a model of runs and results, the analysis of it, its store, and its writers.

    sources ─ readers ─ store ─ model ─ analysis ─┬─ page, summary, terminal, badge, JUnit, JSON
                                                  └─ @runs, @history and @part, as records for a block

The engine knows nothing of this package. It reaches it only through the rows for `@view tests` and those three steps.
"""
