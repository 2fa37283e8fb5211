"""The document: the gate's answer, the summary, and a section for each entry."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup

from aqe_audit import __version__
from aqe_audit.formats import against_spark, details, overall, phrases, times
from aqe_audit.formats.html.bars import Bars
from aqe_audit.formats.html.blockers import blocker_section
from aqe_audit.formats.html.entry import section
from aqe_audit.formats.html.markup import Content, bullets, tag
from aqe_audit.formats.html.summary import summary
from aqe_audit.formats.html.tables import table_section
from aqe_audit.report import Recommendation, Report

# A browser lays out only open sections, so thousands of queries still load quickly.
MOST_OPEN = 12


def render(report: Report) -> str:
    outcome, bars = overall.outcome(report), Bars(report)
    return document(outcome, _header(report), _about_the_run(report, bars), _entries(report, bars))


def render_queries(report: Report) -> str:
    """Only the entries, for a reader who has the rest in front of them."""
    return document(overall.outcome(report), Markup(), _entries(report, Bars(report)))


def document(outcome: str, top: Markup, *main: Content) -> str:
    script = _asset("report.js")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"aqe-audit: {outcome}"),
        tag("style", _asset("report.css"), _asset("plans.css"), _asset("bars.css")),
    )
    body = tag(
        "body",
        top,
        tag("main", main),
        tag("footer", f"aqe-audit {__version__}. This file loads nothing from the network."),
        tag("script", script),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def _header(report: Report) -> Markup:
    gate, ratio = report.gate, against_spark.headline(report)
    _, *remarks = overall.summary(report)
    tone = "bad" if gate.exit_code else "warn" if overall.lets_through(report) else "good"
    answer: Content = (
        tag("p", overall.totals(report), class_="totals"),
        tag("p", ratio, class_="totals") if ratio else None,
        tag("p", overall.left_on_spark(report)) if overall.lets_through(report) else None,
        bullets([*gate.blockers, *gate.failures]),
    )
    if overall.only_planned(report):
        tone, answer = "quiet", (tag("p", overall.totals(report), class_="totals"),)
    remarks = [*gate.notes, *(remark for remark in remarks if remark != times.SHARED)]
    return header(phrases.headline(report), overall.outcome(report), tone, answer, remarks)


def header(about: str, outcome: str, tone: str, answer: Content, remarks: Sequence[str]) -> Markup:
    symbol = {"bad": "✘ ", "quiet": ""}.get(tone, "✔ ")
    title = tag("h1", tag("span", symbol, aria_hidden="true"), outcome)
    return tag(
        "header",
        tag("p", tag("b", "aqe-audit"), tag("span", about), class_="masthead"),
        tag("div", title, answer, class_=f"answer {tone}"),
        bullets(remarks, "remarks"),
    )


def _about_the_run(report: Report, bars: Bars) -> Iterator[Content]:
    if bar := bars.of_report():
        caveat = tag("p", times.SHARED, class_="caveat")
        yield panel("Where the task time went", bar, caveat, bars.of_longest())
    if timed := against_spark.table(report):
        yield table_section(timed)
    if report.blockers:
        yield blocker_section(report.blockers, bars)
    problems = [details.problem_text(problem) for problem in report.problems]
    for title, sentences in (
        ("Not audited", problems),
        (
            "Costliest findings",
            [details.hotspot_text(h) for h in times.hotspots(report)],
        ),
        ("Fixed since the baseline", report.gate.fixed),
    ):
        if sentences:
            yield panel(title, bullets(sentences))
    if report.recommendation:
        yield _recommendation(report.recommendation)


def _recommendation(recommendation: Recommendation) -> Markup:
    lines = [(line, Markup("\n")) for line in details.conf_lines(recommendation)]
    conf = (tag("p", "For ", tag("code", "spark-defaults.conf"), ":"), tag("pre", lines))
    return panel(
        "Recommendation", conf if lines else None, bullets(details.benefit(recommendation))
    )


def panel(title: str, *content: Content) -> Markup:
    return tag("section", tag("h2", title), tag("div", content, class_="panel"))


def _entries(report: Report, bars: Bars) -> Sequence[Markup]:
    if not report.queries:
        return ()
    entries = sorted(
        report.queries, key=lambda e: details.STATUSES.index(details.status(e, report))
    )
    anchored = {f"q{number}": entry for number, entry in enumerate(entries, 1)}
    urgent = [
        anchor
        for anchor, entry in anchored.items()
        if details.status(entry, report) not in ("accepted", "passes") or len(entries) == 1
    ][:MOST_OPEN]
    sections = (
        section(entry, report, anchor, bars, is_open=anchor in urgent)
        for anchor, entry in anchored.items()
    )
    return summary(anchored, report, bars), tag("section", tag("h2", "Queries"), sections)
