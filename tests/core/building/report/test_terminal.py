from stt_workflows.building.report.terminal import print_tables
from stt_workflows.building.report.wording import Table


def test_a_table_is_wrapped_to_the_terminal_and_loses_no_text(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "30")
    print_tables(
        [
            Table(
                "Goals", ["Metric", "Why"], [["山田", "it rose by far more than\x1b[31m the limit allows"]], ["A note."]
            )
        ]
    )
    assert capsys.readouterr().out.splitlines() == [
        "Goals",
        "Metric   Why",
        "\u2500" * 30,
        "山田     it rose by far more",
        "         than [31m the limit",
        "         allows",
        "A note.",
        "",
    ]
