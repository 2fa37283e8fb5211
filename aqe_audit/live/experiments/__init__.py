"""Functions that run an audited query again in a session, and return what they found."""
