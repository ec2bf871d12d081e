"""Marks and feedback in the forms that the sites take back, lateness, and the term's gradebook."""

import csv
import io
import zipfile

import nbformat
import pytest

from nwlib.course._storage.coursework import open_coursework
from nwlib.course.errors import CourseError
from nwlib.course.term import write_gradebook
from tests.course.courses import feedback, read_rows, zipped
from tests.course.test_matching import PLAIN, gradescope

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,HW 10 (70),Homework 1 (71),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,10.00,25.00,(read only)
"One, Alpha",101,001,alpha,A,3.00,,30
"Two, Beta",102,002,beta,A,4.00,20.00,40
"Three, Gamma",103,003,gamma,A,,EX,
"Four, Delta",104,004,delta,A,,12.50,
"Student, Test",199,,ab12,A,,,
"""
CANVAS_FILES = {
    "onealpha_LATE_101_5001_hw1.ipynb": 2.5,
    "twobeta_102_5002_hw1.ipynb": None,
    "threegamma_103_5003_hw1.ipynb": 4,
}
MOODLE = (
    "\ufeffIdentifier,Full name,Email address,Status,Group,Grade,Maximum grade,"
    "Last modified (submission),Last modified (grade),Feedback comments\n"
    "Participant {0}1,Alpha One,a@example.org,Submitted for grading - 1 day late,{1},,100.00,"
    '"Monday, 2 February 2026, 9:00 AM",-,Mine\n'
    "Participant {0}2,Beta Two,b@example.org,No submission,{2},,100.00,-,-,\n"
).format
BLACKBOARD = (
    '"Last Name"\t"First Name"\t"Username"\t"Student ID"\t"Total [Total Pts: up to 10 Score] |1"\t'
    '"HW1 [Total Pts: 10 Score] |77"\t"Grading Notes"\t"Notes Format"\t"Feedback to Learner"\t'
    '"Feedback Format"\r\n'
    '"Élève"\t"Un"\t"s1"\t""\t""\t"Needs Grading"\t"Note"\t"SMART_TEXT"\t""\t"SMART_TEXT"\r\n'
    '"Two"\t"Beta"\t"s2"\t""\t""\t"Needs Grading"\t""\t"SMART_TEXT"\t""\t"SMART_TEXT"\r\n'
)
ATTEMPT = "HW1_{}_attempt_2026-{}_hw1.ipynb".format


def test_canvas_gets_one_scaled_column_and_loses_nothing_of_its_own(desk):
    desk.take(CANVAS_FILES, CANVAS)
    assert desk.upload() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Homework 1 (71)",
        "Points Possible,,,,,25.00",
        '"One, Alpha",101,001,alpha,A,21.25',
        '"Two, Beta",102,002,beta,A,',
        '"Three, Gamma",103,003,gamma,A,EX',
        '"Four, Delta",104,004,delta,A,12.50',
    ]
    assert "scaled from 10 to 25 points" in " ".join(desk.said)


def test_a_sheet_that_was_rearranged_goes_back_in_the_sites_order(desk):
    desk.take(CANVAS_FILES, CANVAS)
    expected = desk.upload()
    rows = csv.reader(CANVAS.splitlines())
    desk.take(CANVAS_FILES, "\n".join(";".join(reversed(row)) for row in rows))
    assert desk.upload() == expected and len(desk.totals()) == 4


def test_canvas_shows_feedback_under_the_students_own_name_so_it_is_of_that_kind(desk):
    inner = zipped({"hw1.ipynb": desk.notebook})
    files = {"fourdelta_104_5004_work.zip": inner, **CANVAS_FILES}
    desk.take(files, CANVAS)
    with open_coursework(desk.course, "hw1", print) as work:
        for cell in ("q1-hidden", "q2-hidden", "q3-hidden", "q4-answer"):
            work.gradebook.set_mark("004", cell, 1)
    desk.set()
    pages = desk.feedback()
    assert set(pages) == set(files) - {"twobeta_102_5002_hw1.ipynb"}
    notebook = nbformat.reads(pages["onealpha_LATE_101_5001_hw1.ipynb"].decode(), 4)
    nbformat.validate(notebook)
    assert notebook.cells[0].outputs[0].data["text/html"] == feedback(desk.course, "001")
    with zipfile.ZipFile(io.BytesIO(pages["fourdelta_104_5004_work.zip"])) as archive:
        assert archive.read("hw1-feedback.html").decode() == feedback(desk.course, "004")


def test_a_column_that_is_not_plainly_ours_is_asked_for(desk):
    desk.take(CANVAS_FILES, CANVAS)
    desk.take(CANVAS_FILES, CANVAS.replace("Homework 1", "Regression"))
    assert desk.upload() is None
    assert "'HW 10 (70)', 'Regression (71)'" in " ".join(desk.said)
    with pytest.raises(CourseError, match="Which column is 'Essay'"):
        desk.set(column="Essay")
    desk.set(column="regression")
    assert desk.upload()[0].endswith(",Regression (71)")
    desk.take(CANVAS_FILES, CANVAS.replace("Homework 1", "Regression").replace("25.00", "0"))
    assert desk.upload() is None and "gives 0 as the maximum" in " ".join(desk.said)


def test_a_match_in_doubt_is_not_uploaded(desk):
    desk.take({"twobeta_101_5001_hw1.ipynb": 4}, CANVAS)
    assert [line.rpartition(",")[2] for line in desk.upload()[2:4]] == ["", ""]
    assert desk.feedback() == {}
    desk.set(matches=["twobeta_101=alpha"])
    assert [line.rpartition(",")[2] for line in desk.upload()[2:4]] == ["25", "20.00"]
    assert list(desk.feedback()) == ["twobeta_101_5001_hw1.ipynb"]
    desk.set(matches=["twobeta_101=beta"])  # Canvas would show that file to Alpha
    assert desk.upload()[3].endswith(",25") and desk.feedback() == {}


def test_each_assignment_keeps_its_own_moodle_worksheet_and_groups(desk, second):
    desk.take({"Team A_7_assignsubmission_file/hw1.ipynb": 3}, MOODLE(3, "Team A", "Team B"))
    second.take({"Alpha One_41_assignsubmission_file/hw2.ipynb": 1})
    assert second.upload() is None and "another assignment's worksheet" in " ".join(second.said)
    second.set(roster=second.roster(MOODLE(4, "Team B", "Team A")))
    desk.set()
    assert desk.upload() == [
        "Identifier,Full name,Grade,Maximum grade,Last modified (grade)",
        "Participant 31,Alpha One,90,100.00,-",
        "Participant 32,Beta Two,,100.00,-",
    ]
    assert second.upload()[1] == "Participant 41,Alpha One,70,100.00,-"
    assert list(desk.feedback()) == ["Team A_7_assignsubmission_file_/hw1-feedback.html"]


def test_brightspace(desk):
    roster = (
        "OrgDefinedId,Username,Last Name,First Name,Quiz Points Grade <Numeric MaxPoints:3>,"
        "hw1 Points Grade <Numeric MaxPoints:20 Weight:5>,End-of-Line Indicator\n"
        "#9001,#aone,One,Alpha,2,,#\n#9002,#btwo,Two,Beta,1,,#\n"
    )
    first, other = (f"{one} - Feb 1, 2026 900 AM" for one in ("1-8 - Alpha One", "2-8 - Beta Two"))
    totals = desk.take({f"{first} - hw1.ipynb": 1, f"{other}/hw1.ipynb": 2}, roster)
    assert totals == {"9001": "7", "9002": "8"}
    assert desk.upload() == [
        "OrgDefinedId,Username,hw1 Points Grade <Numeric MaxPoints:20 Weight:5>,"
        "End-of-Line Indicator",
        "#9001,#aone,14,#",
        "#9002,#btwo,16,#",
    ]
    pages = desk.feedback()
    assert list(pages) == [f"{first} - hw1-feedback.html", f"{other}/hw1-feedback.html"]
    assert [b"Alpha One" in page for page in pages.values()] == [True, False]


def test_blackboard_gets_its_own_encoding_and_the_comments_in_the_sheet(desk):
    files = {ATTEMPT("s1", "01-31-09-00-00"): 2.5, ATTEMPT("s2", "01-31-09-00-00"): None}
    desk.take(files, BLACKBOARD, "utf-16")
    with open_coursework(desk.course, "hw1", print) as work:
        work.gradebook.set_comment("s1", "q4-answer", "Why is\na<b?")
    desk.set()
    header, first, other = (line.replace('"', "").split("\t") for line in desk.upload("marks.xls"))
    assert header[2:6] == [
        "Username",
        "Student ID",
        "HW1 [Total Pts: 10 Score] |77",
        "Grading Notes",
    ]
    assert first[:6] == ["Élève", "Un", "s1", "", "8.5", "Note"]
    assert first[7] == "hw1: q1 1 of 1. q2 2 of 2. q3 3 of 3. q4 2.5 of 4. Why is a&lt;b?"
    assert (other[4], other[7]) == ("", "")
    assert list(desk.feedback()) == ["HW1_s1_attempt_2026-01-31-09-00-00_hw1-feedback.html"]


def test_a_penalty_counts_days_begun_after_any_extension(desk):
    times = ("01-31-23-59-59", "02-01-00-00-00", "02-02-12-00-00", "03-01-00-00-00")
    files = {ATTEMPT(f"s{n}", time): 3 for n, time in enumerate(times)}
    assert list(desk.take(files).values()) == ["9"] * 4
    assert list(desk.set(due="2026-01-31").values()) == ["9"] * 4
    assert list(desk.set(late_penalty=15).values()) == ["9", "7.5", "6", "0"]
    assert "Days late: 2. Taken from the total: 3." in feedback(desk.course, "s2")
    assert list(desk.set(extensions=["s1=0.5", "s2=1"]).values()) == ["9", "9", "7.5", "0"]
    assert "late" not in desk.row("s1")["status"]
    assert desk.take({"s4.ipynb": 3})["s4"] == "9" and "no-time" in desk.row("s4")["status"]
    assert set(desk.set(late_penalty=0).values()) == {"9"}


def test_late_on_canvas_waits_for_the_days(desk):
    desk.take(CANVAS_FILES, CANVAS)
    totals = desk.set(late_penalty=10, due="2026-01-31")
    assert (totals["001"], totals["003"]) == ("pending", "10")
    assert desk.upload()[2].endswith(",A,")
    assert desk.set(days_late=["alpha=2"])["001"] == "6.5"
    assert desk.upload()[2].endswith(",A,16.25")


def test_moodles_time_is_in_its_worksheet(desk):
    desk.take({"Alpha One_31_assignsubmission_file/hw1.ipynb": 4}, MOODLE(3, "", ""))
    assert desk.set(late_penalty=10, due="2026-01-31 12:00")["a@example.org"] == "8"


def test_gradescopes_time_is_universal_and_a_group_shares_an_extension(desk):
    desk.take(gradescope([("s001", "Alpha One"), ("s003", "Gamma Three")]), PLAIN)
    assert desk.set(late_penalty=10, due="2026-01-31 23:59-08:00")["s001"] == "10"
    assert desk.set(due="2026-01-31 23:59-05:00")["s001"] == "9"
    assert desk.set(extensions=["s003=1"])["s001"] == "10"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"due": "01/02/2026"}, "is not like"),
        ({"late_penalty": float("nan")}, "from 0 to 100"),
        ({"extensions": ["s001=soon"]}, "not a number of days"),
        ({"days_late": ["s009=1"]}, "fits 0 students"),
        ({"matches": ["s001"]}, "does not have the form"),
        ({"matches": ["s009=s001"]}, "0 submissions are called"),
    ],
)
def test_a_bad_setting_is_named_and_none_is_stored(options, message, desk):
    desk.take({"s001.ipynb": 4}, PLAIN)
    stored = [desk.course / "roster.csv", *desk.course.glob("settings/*")]
    before = [path.read_bytes() for path in stored]
    good = {"matches": ["s001=s002"], "roster": desk.roster(PLAIN.replace("Alpha", "Omega"))}
    with pytest.raises(CourseError, match=message):
        desk.set(**good | options)
    assert [path.read_bytes() for path in stored] == before
    desk.set(**good)
    assert all(path.read_bytes() not in before for path in stored)


def test_the_terms_gradebook_tells_missing_from_pending(desk, second):
    desk.take({"Team A/hw1.ipynb": 4, "s003.ipynb": b"{torn"}, PLAIN)
    second.take({"s001.ipynb": 1.5, "s003.ipynb": 2})
    write_gradebook(desk.course, say=print)
    rows = read_rows(desk.course / "results/gradebook.csv")
    columns = ("student", "hw1", "hw2", "total", "so far", "out of")
    assert [[row[name] for name in columns] for row in rows] == [
        ["s001", "10", "7.5", "17.5", "17.5", "20"],
        ["s002", "10", "missing", "10", "10", "20"],
        ["s003", "pending", "8", "pending", "8", "20"],
    ]
