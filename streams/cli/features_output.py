"""Features and their labels, for people."""

from rich.text import Text

from monitor.interpret.catalogue import Contrasted, Shown
from monitor.interpret.clusters import Clusters
from monitor.interpret.judging import Judgement, Prediction
from monitor.interpret.labelling import FEWEST_CONTEXTS, Relabelled
from monitor.interpret.search import Match
from streams.cli.common import out
from streams.cli.display import printable
from streams.cli.results import print_table

_ROWS = 25
_FEW = 10  # firings


def print_matches(found: list[Match]) -> None:
    print_table(
        (">feature", ">similarity", "label"), [(str(m.id), f"{m.similarity:.2f}", m.label) for m in found]
    )


def print_shown(found: Shown) -> None:
    out.print(printable(f"Feature {found.id} ({found.label})"), style="bold")
    lists = "".join(f" It is one of the profile's {name} features." for name in found.detectors)
    out.print(f"It fires on {found.frequency:.2%} of {found.sample_tokens:,} tokens.{lists}", end="\n\n")
    rows = [
        (
            f"{c.activation:.1f}",
            Text.assemble(printable(c.before), (printable(c.token), "reverse"), printable(c.after)),
        )
        for c in found.contexts
    ]
    if rows:
        print_table((">activation", "context"), rows)
    if found.frequency * found.sample_tokens < _FEW:
        out.print("It is rare in this sample. Read more text with --tokens, or other text with --texts.")


def print_contrasted(found: list[Contrasted]) -> None:
    rows = [(str(f.id), f"{f.contrast:.3f}", f"{f.wanted:.1%}", f"{f.others:.1%}", f.label) for f in found]
    print_table((">feature", ">contrast", ">first set", ">second set", "label"), rows)


def print_clusters(found: Clusters) -> None:
    rows = [
        (
            Text(printable(group.name), "bold red" if group.highlighted else ""),
            f"{group.relevance:+.1f}",
            str(len(group.features)),
            " ".join(map(str, group.features[:4])),
        )
        for group in found.groups[:_ROWS]
    ]
    print_table(("group", ">relevance", ">features", "typical ones"), rows, f"Nearest to {found.topic}")
    if len(found.groups) > _ROWS:
        out.print(f"--json gives all {len(found.groups)} groups, with their features.")


def print_relabelled(found: Relabelled) -> None:
    print_table((">feature", "new label"), [(str(each.id), each.label) for each in found.labelled[:_ROWS]])
    out.print(f"Labelled {len(found.labelled):,} features of {found.profile}.")
    if found.kept:
        out.print(f"{len(found.kept):,} keep theirs: a label needs {FEWEST_CONTEXTS} contexts and an answer.")


def print_judgement(found: Judgement) -> None:
    rows = []
    for kind in found.kinds:
        rows.append((kind.kind, f"{kind.judged:,} of {kind.features:,}", *_figures(kind.own)))
        rows.append(("  shuffled", "", *_figures(kind.shuffled)))
    header = ("labels", ">judged", ">AUROC by meaning", ">top token named", ">named tokens fire")
    print_table(header, rows, f"On {found.texts:,} texts of {found.tokens:,} tokens")


def _figures(found: Prediction) -> tuple[str, str, str]:
    return f"{found.auroc:.2f}", f"{found.named:.0%}", "" if found.fires is None else f"{found.fires:.0%}"
