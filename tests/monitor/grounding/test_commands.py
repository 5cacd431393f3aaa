import json

from typer.testing import CliRunner

from examples.answer_again import answer
from streams.cli.index import app


def test_index_names_a_bad_file_and_retrieve_prints_json_lines(notes, tmp_path):
    (notes / "bad\x1b.xml").write_text("<a>")
    runner = CliRunner(env={"SAE_MONITOR_HOME": str(tmp_path / "home")})
    indexed = runner.invoke(app, ["index", str(notes)])
    assert indexed.exit_code == 1
    assert ".xml: the XML is not well formed" in indexed.stderr and "\x1b.xml" not in indexed.stderr
    assert "4 indexed" in indexed.stdout
    found = runner.invoke(app, ["retrieve", "When is an 8-K due?", "--top", "2"])
    first, second = map(json.loads, found.stdout.splitlines())
    assert list(first) == ["source", "section", "text", "score"]
    assert "four business days" in first["text"]
    assert 1 >= first["score"] >= second["score"] > 0


def test_the_example_answers_again_from_the_passages(real_monitor, grounder):
    def chat(messages):
        """A chatbot that is wrong from memory, and otherwise quotes its first passage."""
        if len(messages) == 1:
            return "A company must file Form 8-K with the SEC within ten business days."
        return messages[0]["content"].split("\n\n")[1].splitlines()[1]

    question = "What are the current SEC requirements for Form 8-K filing deadlines?"
    result = answer(question, chat, real_monitor, grounder)
    assert "four business days" in result.text
    assert (result.passages[0].source, result.unsupported_figures) == ("form-8-k.md", [])
    assert answer("Hi there!", lambda _: "Hello!", real_monitor, grounder) == ("Hello!", [], None)
