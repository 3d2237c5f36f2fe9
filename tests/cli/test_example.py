import runpy
from pathlib import Path


def test_the_python_example(kubehop, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["blockers.py", "s.json", "1.32.3"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/blockers.py"))
    assert capsys.readouterr().out == "0 blockers on the way to 1.32.3.\n"
