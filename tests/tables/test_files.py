import csv
import io
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from peddet.errors import PeddetError, PeddetWarning
from peddet.files.delimited import as_text
from peddet.runs.predict import predict
from peddet.search.recipe import SHARES
from peddet.svm.gaussian import GaussianSVM
from peddet.tables import two_class
from peddet.tables.model import Decision, Scaling, TableModel

FEATURES = np.round(np.random.default_rng(0).normal(size=(12, 2)) * (1, 900), 3)
LABELS = np.arange(12) % 2
CLEAN = "a,b,label\n" + "".join(f"{a},{b},{label}\n" for (a, b), label in zip(FEATURES, LABELS, strict=True))
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def load(path, content=None, **roles):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return two_class.load({"all": Path(path)}, two_class.Roles(**roles), seed=0)


def by_line(change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(CLEAN.splitlines()))


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "a title": "Patients of 2024\n\n" + CLEAN,
    "a title with commas": "Patients, ward 3\nMarch, April, May, June\n\n" + CLEAN,
    "a padded title": "sep=;\nPatients;;\n;;\n" + EUROPEAN,
    "no header": CLEAN.partition("\n")[2],
    "numbered header": CLEAN.replace("a,b,label", "0,1,2"),
    "a row index": by_line(lambda number, line: f"{number - 1 if number else ''},{line}"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "the label first": by_line(lambda _, line: ",".join(np.roll(line.split(","), 1))).replace("label", "Label "),
    "text labels": CLEAN.replace(",0\n", ",no\n").replace(",1\n", ",yes\n"),
    "text labels and no header": CLEAN.partition("\n")[2].replace(",0\n", ",no\n").replace(",1\n", ",yes\n"),
    "labels spelled in several ways": CLEAN.replace(",1\n", ",+1\n", 1).replace(",1\n", ",1.0\n", 1),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it(tmp_path, form):
    table = load(tmp_path / "t.csv", SAVED_AS[form])
    np.testing.assert_array_equal(table.features, FEATURES)
    np.testing.assert_array_equal(table.positive, LABELS)


def test_npz_and_libsvm(tmp_path):
    np.savez(tmp_path / "a.npz", y=np.array(["no", "yes"])[LABELS], X=FEATURES)
    dump_svmlight_file(FEATURES, 2 * LABELS - 1, str(tmp_path / "scaled"), zero_based=False, comment="a: b")
    for name in ("a.npz", "scaled"):
        table = load(tmp_path / name)
        np.testing.assert_allclose(table.features, FEATURES)
        assert (table.positive.tolist(), table.names) == (LABELS.tolist(), ["x1", "x2"])


def third_row(line, text=CLEAN):
    lines = text.splitlines()
    return "\n".join([*lines[:2], line, *lines[3:]])


@pytest.mark.parametrize(
    ("content", "roles", "message"),
    [
        ("", {}, "no rows"),
        ("a,b,label\n", {}, "no rows"),
        (third_row("1,,1"), {}, "row 3, column 'b' has no value"),
        (third_row("1,NaN,1"), {}, "row 3, column 'b' has no value"),
        (third_row("1,2"), {}, "row 3, column 'label' has no value"),
        (third_row("1,1e999,1"), {}, "row 3, column 'b' holds inf"),
        (third_row("1,12 kg,1"), {}, "row 3, column 'b' holds '12 kg'"),
        (third_row("1,2,3,1"), {}, "row 3 has 4 cells"),
        (third_row('1,"1,234",1'), {}, "row 3, column 'b' holds '1,234', which can be read in two ways"),
        (third_row("1;1.234;1", EUROPEAN), {}, "row 3, column 'b' holds '1.234'"),
        (third_row("1,2,maybe"), {}, "row 3, column 'label' holds 'maybe'"),
        (CLEAN.replace("label\n", "label\nkg,cm,class\n"), {}, "row 2, column 'a' holds 'kg'"),
        (CLEAN.replace("a,b", "a,A"), {}, "two columns named"),
        (CLEAN.replace("a,b", "b"), {}, "row 2 has 3 cells"),
        (CLEAN.replace(",1\n", ",0\n"), {}, "holds only '0'"),
        (CLEAN.replace(",1\n", ",0\n", 4), {}, "has no row of class '1'"),
        (CLEAN.encode("utf-16"), {}, "UTF-8"),
        (CLEAN, {"label": "class"}, "no column 'class'; give --label one of: a, b, label"),
        (CLEAN, {"positive": "yes"}, "give --positive '0' or '1'"),
        ("1 1:0.5\n-1 1:x\n", {}, "row 2 is not LIBSVM"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(tmp_path, content, roles, message):
    with pytest.raises(PeddetError, match=r"t\.csv") as raised:
        load(tmp_path / "t.csv", content, **roles)
    assert message in str(raised.value)


def test_an_npz_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", X=FEATURES, y=LABELS.astype(object))
    with pytest.raises(PeddetError, match="Python objects"):
        load(tmp_path / "a.npz")


def test_roles(tmp_path):
    content = by_line(lambda number, line: f"{line},p{(number - 1) // 2},n{number}" if number else "a,b,sick,who,note")
    table = load(tmp_path / "t.csv", content, positive="0.0", group="WHO", ignore=("note",))
    assert (table.names, table.label, table.classes) == (["a", "b"], "sick", ("1", "0"))
    assert (table.splits[::2] == table.splits[1::2]).all()


def with_notes(notes, delimiter=",", first=False):
    def change(number, line):
        cells = line.split(",")
        note = notes.get(number + 1, "ok") if number else "note"
        return delimiter.join([note, *cells] if first else [*cells, note])

    return by_line(change)


@pytest.mark.parametrize("delimiter", ",\t;")
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("notes", [{3: '"tight, he said'}, {3: '"'}, {3: '"', 4: '"'}, {3: '"tall', 9: '6 ft 2"'}])
def test_a_stray_quote_swallows_no_rows(tmp_path, delimiter, first, notes):
    with pytest.raises(PeddetError, match="row 3 opens a quote"):
        load(tmp_path / "t.csv", with_notes(notes, delimiter, first), ignore=("note",))


@pytest.mark.parametrize("notes", [{3: '"pale, tired, thin,\nbetter by day 3"'}, {3: '6 ft 2"'}, {13: '"the end'}])
def test_quotes_that_swallow_nothing_are_read(tmp_path, notes):
    np.testing.assert_array_equal(load(tmp_path / "t.csv", with_notes(notes), ignore=("note",)).features, FEATURES)


@pytest.mark.parametrize("cell", ["#DIV/0!", "inf", "about 1.5", "\N{FULLWIDTH DIGIT ONE}"])
def test_a_spoiled_first_row_is_not_taken_for_a_header(tmp_path, cell):
    with pytest.raises(PeddetError, match="row 1, column 'x1' holds"):
        load(tmp_path / "t.csv", CLEAN.replace("a,b,label", f"{cell},2.5,1"))


def test_a_header_of_wavelengths_is_read_and_pointed_out(tmp_path):
    with pytest.warns(PeddetWarning, match="row 1 is taken for the header"):
        np.testing.assert_array_equal(load(tmp_path / "t.csv", CLEAN.replace("a,b", "400,410")).features, FEATURES)


def test_a_class_with_a_carriage_return_stays_in_its_cell():
    rows = [["1", "so\rso"], ["2", "well"]]
    assert list(csv.reader(io.StringIO(as_text(rows), newline=""))) == rows


def model_of(*names):
    size = len(names)
    svm = GaussianSVM(np.ones((1, size), np.float32), np.ones(1, np.float32), -0.5, np.ones(size, np.float32))
    decision = Decision(np.ones(size, bool), Scaling(np.zeros(size), np.ones(size)), None, svm)
    return TableModel(decision, names, "label", ("-1", "1"))


@pytest.mark.parametrize(("names", "row"), [(("x1", "x2"), "1 0:1 1:1"), (("x0", "x1"), "1 1:1 2:1")])
def test_libsvm_indices_that_count_from_elsewhere_are_refused(tmp_path, names, row):
    (tmp_path / "t").write_text(row)
    with pytest.raises(PeddetError, match="index 0"):
        predict(model_of(*names), tmp_path / "t")


def test_four_libsvm_files_count_alike(tmp_path):
    for name in SHARES:
        dump_svmlight_file(FEATURES, LABELS, str(tmp_path / name), zero_based=name == "test")
    with pytest.raises(PeddetError, match="test: uses index 0"):
        two_class.load({name: tmp_path / name for name in SHARES}, two_class.Roles(), seed=0)


@pytest.mark.parametrize(
    ("text", "words"), [("1 1:1 2:1 7:3", "1 feature .*: index 7"), ("1 1:1 2:1\n0 1:5", "1 row labelled 0")]
)
def test_what_a_prediction_leaves_out_is_named(tmp_path, text, words):
    (tmp_path / "t").write_text(text)
    with pytest.warns(PeddetWarning, match=words):
        assert predict(model_of("x1", "x2"), tmp_path / "t").right.tolist() == [True]


@pytest.mark.filterwarnings("ignore::peddet.errors.PeddetWarning")
@pytest.mark.parametrize(
    "text", ["x1,x2,label\n1,2,1\n3,4.5,-1\n", "1;2,5\n3;4\n", '"x1"\t"x2"\n1\t2\n3\t4\n', "1 1:2 2:3\n-1 2:0.5\n"]
)
def test_a_mutated_file_gives_finite_scores_or_one_line(tmp_path, text, mutations):
    for content in mutations(text):
        (tmp_path / "t").write_bytes(content)
        try:
            scores = predict(model_of("x1", "x2"), tmp_path / "t").scores
        except PeddetError as error:
            assert "\n" not in str(error), content
        else:
            assert np.isfinite(scores).all(), content


@pytest.mark.filterwarnings("ignore::peddet.errors.PeddetWarning")
@pytest.mark.parametrize("text", [CLEAN, EUROPEAN, "1 1:2 2:3\n-1 2:0.5\n" * 6], ids=["CSV", "European", "LIBSVM"])
def test_a_mutated_table_keeps_its_rows_or_gives_one_line(tmp_path, text, mutations):
    for content in mutations(text):
        try:
            features = load(tmp_path / "t", content).features
        except PeddetError as error:
            assert "\n" not in str(error), content
        else:
            assert np.isfinite(features).all(), content
            assert len(features) >= 10, content  # each of two changes can join two rows, or comment one out
