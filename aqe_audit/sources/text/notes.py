"""What was wrong with a plan text, and how to get a good one."""

_AFTER_ACTION = "run an action such as df.collect(), then call df.explain() on that same DataFrame"

NOT_RUN = f"The plan was printed before the query finished (isFinalPlan=false): {_AFTER_ACTION}."
ONLY_INITIAL = f"The text holds an initial plan but no final plan: {_AFTER_ACTION}."
LIKE_INITIAL = (
    "Nothing shows that this plan ran, so it may be only an initial plan: "
    "copy the full output of df.explain() after an action, from == Physical Plan == on."
)
HIDDEN_QUERY = (
    "The text shows a command but not the physical plan of its query: "
    "inspect the application's event log instead."
)


def cut(sign: str) -> str:
    return (
        f"The plan text is cut or its layout was changed ({sign}): "
        "copy all of it, with its indentation, or inspect the event log."
    )
