"""A driver's log, of any size: the engine's messages, and the passages that may hold a plan.

blocks -> messages -> passages
"""
