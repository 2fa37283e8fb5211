"""One entry: its facts, its findings with their remedies, and its plans."""

from collections.abc import Iterator

from markupsafe import Markup

from aqe_audit.formats import against_spark, blockers, details, phrases
from aqe_audit.formats.html.bars import Bars
from aqe_audit.formats.html.blockers import blocker_list
from aqe_audit.formats.html.markup import Content, badge, bullets, tag
from aqe_audit.formats.html.plans import plans
from aqe_audit.formats.html.plot import plot
from aqe_audit.formats.html.summary import LOOKS, status_badge
from aqe_audit.formats.html.tree import row_anchor
from aqe_audit.report import RULES, Entry, Finding, Remedy, Report
from aqe_audit.wording import counted, listed

_REFERENCES = {"initial": "AQE's initial plan", "aqe-off": "planned with AQE off", None: "none"}
_PROOF_LOOKS = {True: ("✔", "good"), False: ("✘", "warn"), None: ("→", "quiet")}


def section(entry: Entry, report: Report, anchor: str, bars: Bars, *, is_open: bool) -> Markup:
    state = details.status(entry, report)
    title = tag(
        "summary",
        tag("h3", phrases.label(entry, report)),
        tag("span", f"{entry.verdict} {phrases.share(entry)}", class_="verdict"),
        status_badge(state),
    )
    facts = (tag("div", tag("dt", term), tag("dd", text)) for term, text in _facts(entry) if text)
    remarks = (phrases.stress_condition(entry), entry.note, phrases.failure(entry))
    told = [tag("p", remark) for remark in (*entry.gate_failures, *remarks) if remark]
    tone = LOOKS[state][1] if entry.gate_failures or details.why_incomplete(entry) else "quiet"
    is_one_of_many = len(report.queries) > 1
    body = tag(
        "div",
        tag("dl", facts, class_="facts"),
        tag("div", told, class_=f"callout {tone}") if told else None,
        bars.of_entry(entry) if is_one_of_many else None,
        blocker_list(entry.blockers, bars) if entry.blockers and is_one_of_many else None,
        (_finding(entry, index, anchor, report) for index in range(len(entry.findings))),
        plans(entry, anchor, [_tone(finding, report) for finding in entry.findings]),
        class_="body",
    )
    return tag("details", title, body, id=anchor, class_="entry", data_status=state, open=is_open)


def _facts(entry: Entry) -> Iterator[tuple[str, str | None]]:
    work = entry.work
    done = [counted(work.shuffles, "shuffle"), counted(work.sorts, "sort")]
    done += [] if work.tasks is None else [counted(work.tasks, "task")]
    yield "Source", entry.source
    yield "Build", phrases.build(entry.environment)
    yield "Reference", _REFERENCES[entry.reference]
    yield "Cache", entry.phase
    yield "Stress", entry.stress and entry.stress + ", not triggered" * (entry.provoked is False)
    yield "AQE's changes", ", ".join(entry.adaptations)
    yield "Work", ", ".join(done) if entry.plans.final else None
    yield "Tables", listed(entry.tables, 10)
    yield "Runs", f"{entry.count:,}" if entry.count > 1 else None
    yield "Duration", phrases.duration(entry.duration_ms) if entry.duration_ms else None
    yield "Task time", phrases.duration(entry.time_ms) if entry.time_ms else None
    if entry.task_ms and not entry.time_ms:
        yield "Task time on Spark", phrases.duration(entry.task_ms)
    if entry.against_spark is not None:
        yield "Against plain Spark", against_spark.of_query(entry.against_spark)
    yield "Application", entry.application
    yield "Execution", None if entry.execution_id is None else str(entry.execution_id)


def _tone(finding: Finding, report: Report) -> str:
    if finding.fails_gate and report.gate.exit_code:
        return "bad"
    return "warn" if phrases.is_open(finding) else "quiet"


def _finding(entry: Entry, index: int, anchor: str, report: Report) -> Markup:
    finding = entry.findings[index]
    tone = _tone(finding, report)
    first = next((at for at, row in enumerate(entry.plans.final) if row.finding == index), None)
    link = None
    if first is not None:
        link = tag("a", "Show in the plan", href=f"#{row_anchor(anchor, 'final', first)}")
    title = tag(
        "div",
        tag("h4", tag("span", f"#{index + 1}", class_="number"), " ", finding.rule),
        tag("span", phrases.severity_text(finding) + ", fails the gate" * (tone == "bad")),
        link,
        class_="title",
    )
    more: Content = (_evidence(finding), bullets(map(_remedy, finding.remedies), "remedies"))
    rule = RULES.get(finding.rule)
    meaning = (tag("p", rule.meaning), tag("p", rule.action)) if rule else None
    if tone == "quiet" or (tone == "warn" and blockers.explains(report, entry, finding)):
        more = _folded("Details", more, meaning)
    elif meaning:
        more = (more, _folded("What this rule means", meaning))
    message = tag("p", finding.message, class_="message")
    rows = tag("pre", [(row, Markup("\n")) for row in finding.rows]) if finding.rows else None
    return tag("div", title, message, rows, more, class_=f"callout finding {tone}")


def _folded(title: str, *content: Content) -> Markup:
    return tag("details", tag("summary", title), content)


def _evidence(finding: Finding) -> Markup:
    parts = {
        "Cause": [tag("code", phrases.cause(cause)) for cause in finding.causes],
        "Operators": [tag("code", change) for change in details.changes(finding)],
        "The engine says": [tag("q", reason) for reason in phrases.reasons(finding)],
    }
    rows = ((tag("dt", term), tag("dd", items)) for term, items in parts.items() if items)
    return tag("dl", rows, class_="evidence")


def _remedy(remedy: Remedy) -> Content:
    symbol, tone = _PROOF_LOOKS[remedy.proven]
    return badge(symbol, details.proof(remedy), tone), tag(
        "div",
        tag("code" if remedy.settings else "span", phrases.flags(remedy)),
        (tag("p", caveat, class_="caveat") for caveat in details.caveats(remedy)),
        plot(remedy.timing) if remedy.timing else None,
    )
