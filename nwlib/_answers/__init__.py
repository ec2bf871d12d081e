"""Comparing a learner's answer with the right one, for exercises and for assignments."""

# torch and SymPy are imported where they are used: the site's tools come this way without them.
