"""Show verdicts as a table for people."""

import re
from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from monitor.schema.records import Record
from monitor.schema.verdict import Finding, Verdict

_SHOWN = 240  # characters around the worst finding, or of a text with none
_LISTED = 5  # findings of one turn
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # these could rewrite the screen
_STYLES = {"block": "bold red", "alert": "bold yellow", "log": "bold"}


def printable(text: str) -> str:
    return _CONTROL.sub(" ", text)


def verdict_table(header: bool = True) -> Table:
    """Make an empty table. Its widths are fixed, so that tables printed one after another line up."""
    table = Table(box=box.SIMPLE_HEAD, show_header=header, show_edge=False, expand=True, pad_edge=False)
    table.add_column("id", width=8, overflow="fold")
    table.add_column("role", width=8, style="dim")
    table.add_column("text", ratio=3, overflow="fold")
    table.add_column("bias", width=4, justify="right")
    table.add_column("finance", width=7, justify="right")
    table.add_column("finding", ratio=2, overflow="fold")
    return table


def add_verdict(table: Table, name: str, record: Record | None, verdict: Verdict) -> None:
    if record is None or verdict.error:
        table.add_row(Text(printable(name)), "", "", "", "", Text(f"error: {verdict.error}", "magenta"))
        return
    rows: list[tuple[str, Text, str, str, list[Text]]] = []
    for index, (turn, part) in enumerate(zip(record.turns, verdict.parts, strict=True)):
        findings = sorted(
            (each for each in verdict.findings if each.turn == index), key=lambda each: -each.score
        )
        notes = _described(findings)
        if index == record.answer and verdict.rag and verdict.rag.triggered:
            notes.append(Text(f"retrieve: {', '.join(verdict.rag.reasons)}", "cyan"))
        figures = f"{part.bias.score:.2f}", f"{part.finance.share:.2f}"
        rows.append((part.role, _excerpt(turn.text, findings), *figures, notes))
    if headline := verdict.headline:
        notes = [Text(f"{headline.sentiment or 'not rated'}, {len(headline.features.ids)} features")]
        if headline.prediction:
            notes.append(Text(f"tree: {printable(headline.prediction.label)}"))
        rows.append(("headline", _excerpt(record.headline or "", []), "", "", notes))
    if verdict.gaps:
        rows[-1][-1].append(Text(f"not judged: {', '.join(verdict.gaps)}", "yellow"))
    if verdict.blocked_by:
        rows[-1][-1].append(
            Text("BLOCKED" if verdict.action == "block" else "would be blocked", _STYLES["block"])
        )
    for index, (role, text, score, share, notes) in enumerate(rows):
        cell = Text("\n").join(notes or [Text("ok", "green")])
        table.add_row(Text("" if index else printable(name)), role, text, score, share, cell)


def _described(findings: Sequence[Finding]) -> list[Text]:
    lines = []
    for finding in findings[:_LISTED]:
        name = f"{finding.detector}: {finding.category}" if finding.category else finding.detector
        lines.append(Text(name, _STYLES[finding.action]))
        lines += [Text(printable(f"· {feature.label}"), "dim") for feature in finding.features[:3]]
    return lines + ([Text(f"and {len(findings) - _LISTED} more")] if len(findings) > _LISTED else [])


def _excerpt(text: str, findings: Sequence[Finding]) -> Text:
    """Show the text around the first of the findings, with all of them marked."""
    start, end = 0, _SHOWN
    if findings:
        first, last = findings[0].span
        start, end = max(0, first - _SHOWN // 2), min(last, first + 2 * _SHOWN) + _SHOWN // 2
    shown = Text(printable(text[start:end]))
    for finding in reversed(findings):
        shown.stylize(_STYLES[finding.action], *(max(0, edge - start) for edge in finding.span))
    return Text.assemble("…" if start else "", shown, "…" if end < len(text) else "")
