"""Build and query the document index."""

from pathlib import Path
from typing import Annotated

import typer

from streams.cli.common import ConfigFlag, err, out, progress_bars, settings_from

app = typer.Typer()

_NAMED = 5  # skipped files


@app.command()
def index(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="PDF, Word, HTML, XML, Markdown or text files, or folders."),
    ],
    prune: Annotated[bool, typer.Option("--prune", help="Drop every document outside these paths.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Start from an empty index.")] = False,
    config: ConfigFlag = None,
) -> None:
    """Index the documents that RAG triggers cite. Run it again when they change."""
    from monitor.grounding.indexing import update_index
    from streams.cli.display import printable

    settings = settings_from(config)
    with progress_bars() as bars:
        task = bars.add_task("Indexing", total=1)
        report = update_index(
            paths,
            settings.index,
            settings.home,
            prune=prune,
            rebuild=rebuild,
            device=settings.device,
            progress=lambda _, done: bars.update(task, completed=done),
        )
    for path, cause in report.failed.items():
        err.print(printable(f"error: cannot index {path}: {cause}"), style="red", soft_wrap=True)
    if skipped := report.skipped:
        more = f" and {len(skipped) - _NAMED} more" if len(skipped) > _NAMED else ""
        err.print(printable(f"skipped, not documents: {', '.join(skipped[:_NAMED])}{more}"), soft_wrap=True)
    out.print(
        f"Files: {len(report.indexed)} indexed, {len(report.unchanged)} unchanged, "
        f"{len(report.removed)} removed, {len(report.failed)} failed. "
        f"Passages: {report.embedded} added, {report.dropped} dropped, {report.chunks} in all.",
        soft_wrap=True,
    )
    if report.outdated:
        err.print("This index has an earlier embedder. To find more, index all its files with --rebuild.")
    if report.failed:
        raise typer.Exit(1)


@app.command()
def retrieve(
    query: Annotated[str, typer.Argument(help="A question, in quotes.")],
    top: Annotated[
        int | None, typer.Option("--top", "-k", min=1, max=100, help="How many passages; by default, 5.")
    ] = None,
    config: ConfigFlag = None,
) -> None:
    """Show the passages that a trigger would carry for a question."""
    from monitor.grounding.retriever import Retriever
    from monitor.text.cleaning import well_formed
    from streams.cli.display import printable

    if not query.strip():
        raise typer.BadParameter("the question is empty")
    settings = settings_from(config)
    passages = Retriever(settings.index, settings.home, settings.device).search(well_formed(query), top)
    if not passages:
        err.print("No passage bears on the question.")
    for number, passage in enumerate(passages, 1):
        if not out.is_terminal:
            typer.echo(passage.model_dump_json().encode())
            continue
        out.print(printable(f"[{number}] {passage.source}  (score {passage.score:.2f})"), style="bold")
        if passage.section:
            out.print(passage.section, style="cyan")
        out.print(passage.text, end="\n\n")
