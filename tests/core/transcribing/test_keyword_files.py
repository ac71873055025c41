import pytest

from stt_workflows import InputError
from stt_workflows.hearing.keywords import MOST_KEYWORDS, checked_keywords, read_keywords

TERMS = ["Grignard", "Knob Noster", "O'Neill", "Zoë"]


@pytest.mark.parametrize(
    "content",
    [
        "Grignard\nKnob Noster\nO'Neill\nZoë\n",
        "\ufeff# Our terms\r\n\r\n Grignard \r\nKnob\xa0 Noster\r\nO\u2019Neill\r\nZoe\u0308\r\nGrignard",
        "Grignard, Knob Noster, O'Neill, Zoë",
        'sep=;\n"Grignard";"Knob Noster"\n;\nO\'Neill\tZoë;',
        "- Grignard\n- Knob Noster\n---\n* O'Neill\n\u2022 Zoë",
    ],
    ids=["clean", "from Word", "one line", "a spreadsheet", "bullets"],
)
def test_a_list_as_people_save_it_gives_the_same_keywords(tmp_path, content):
    (path := tmp_path / "terms.txt").write_bytes(content.encode())
    assert read_keywords(path) == TERMS


def test_a_comma_in_a_number_does_not_split_it(tmp_path):
    (path := tmp_path / "terms.txt").write_text("Fortune 1,000,B12", "utf-8")
    assert read_keywords(path) == ["Fortune 1,000", "B12"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# none\n\n", "no keywords"),
        ("Grignard\n" + "long " * 30, "line 2.*limit of 100 characters"),
        ("\n".join(f"term{number}" for number in range(MOST_KEYWORDS + 1)), "limit is 5000"),
    ],
    ids=["empty", "a paragraph", "too many"],
)
def test_a_bad_list_is_refused_with_its_place(tmp_path, content, cause):
    (path := tmp_path / "terms.txt").write_text(content, "utf-8")
    with pytest.raises(InputError, match=f"terms.txt.*{cause}"):
        read_keywords(path)


def test_one_string_is_not_taken_letter_by_letter():
    with pytest.raises(InputError, match="list of strings"):
        checked_keywords("Grignard")


@pytest.mark.parametrize(
    "content",
    [
        '"Smith, John"\n"#general"\n"The ""Boss"""\n',
        '"Smith, John", "#general";"The ""Boss"""',
        '- \u201cSmith, John\u201d\n- \u201c#general\u201d\n\u201cThe "Boss"\u201d',
    ],
)
def test_what_is_in_quotation_marks_is_one_keyword(tmp_path, content):
    (path := tmp_path / "terms.txt").write_text(content, "utf-8")
    assert read_keywords(path) == ["Smith, John", "#general", 'The "Boss"']
