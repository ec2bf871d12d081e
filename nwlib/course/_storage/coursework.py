"""One assignment of an open course, with everything that the commands read about it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from nwlib.course._notebooks.assignment import Assignment
from nwlib.course._notebooks.sources import load_assignment
from nwlib.course._storage.files import write_file
from nwlib.course._storage.folder import Course, open_course
from nwlib.course._storage.gradebook import AssignmentGradebook, open_gradebook
from nwlib.course._storage.roster import Roster, Student, read_roster
from nwlib.course._storage.settings import Settings, load_settings, save_settings
from nwlib.course._storage.submission_records import Record, load_records, save_record


@dataclass(frozen=True)
class Coursework:
    """What `grade` and `mark` work on."""

    course: Course
    assignment: Assignment
    gradebook: AssignmentGradebook
    roster: Roster
    records: list[Record]
    settings: Settings

    @property
    def results_folder(self) -> Path:
        return self.course.root / "results" / self.assignment.name

    def file(self, step: str, record: Record, suffix: str = ".ipynb") -> Path:
        """A student's notebook or page, where nbgrader keeps it."""
        name = self.assignment.path.with_suffix(suffix).name
        return self.course.student_file(step, record.key, self.assignment.name, name)

    def executed(self, record: Record) -> NotebookNode | None:
        path = self.file("autograded", record)
        if not (record.graded and path.is_file()):
            return None
        return nbformat.v4.reads(path.read_text(encoding="utf-8"))

    def save(self, record: Record) -> None:
        save_record(self.course, self.assignment.name, record)


@contextmanager
def open_coursework(
    folder: Path, name: str, say: Callable[[str], None], *, roster: Path | None = None
) -> Iterator[Coursework]:
    """A roster that is given is kept in the course, for later runs and other assignments."""
    with try_coursework(folder, name, say, roster=roster) as (work, keep_roster):
        keep_roster()
        yield work


@contextmanager
def try_coursework(
    folder: Path, name: str, say: Callable[[str], None], *, roster: Path | None
) -> Iterator[tuple[Coursework, Callable[[], None]]]:
    """Like `open_coursework`, but the roster is kept only when the function is called."""
    with open_course(folder, say) as course:
        assignment = load_assignment(course.root / "source", name)
        settings = load_settings(course, name)
        students, keep_roster = _open_roster(course, name, settings, roster)
        with open_gradebook(course, assignment) as gradebook:
            records = load_records(course, name)
            yield (
                Coursework(course, assignment, gradebook, students, records, settings),
                keep_roster,
            )


def _open_roster(
    course: Course, name: str, settings: Settings, given: Path | None
) -> tuple[Roster, Callable[[], None]]:
    """Groups and Moodle's numbers change between assignments, so each keeps a copy of its own."""
    kept, own = course.root / "roster.csv", course.root / "settings" / f"{name}.roster.csv"
    if not (given or kept.exists()):
        return Roster(), lambda: None
    students = read_roster(given or kept, course.say)
    data = (given or kept).read_bytes()
    if not given and own.exists() and settings.roster != course.written.get(kept.name, ""):
        return students.with_earlier(read_roster(own, lambda _: None)), lambda: None
    if own.exists() and own.read_bytes() != data:
        _follow_new_ids(settings, read_roster(own, lambda _: None), students)

    def keep() -> None:
        if given:
            course.write_keeping_edits(kept, data)
        settings.roster = course.written.get(kept.name, "")
        save_settings(course, name, settings)
        write_file(own, data)

    return students, keep


def _follow_new_ids(settings: Settings, earlier: Roster, roster: Roster) -> None:
    """An extension or a match stays with its student, whatever the new roster calls them."""
    successors = roster.successors(earlier)

    def new_id(key: str) -> str:
        old = earlier.same_as(Student(key, "", "", ()))
        return successors[old].id if old in successors else key

    settings.extensions = {new_id(key): days for key, days in settings.extensions.items()}
    settings.days_late = {new_id(key): days for key, days in settings.days_late.items()}
    settings.matches = {row: list(map(new_id, ids)) for row, ids in settings.matches.items()}
