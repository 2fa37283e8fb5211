"""Run an audited query again under variants, and say what that shows. `study.py` is the way in."""
