"""`nwlib course set`: record what only the instructor knows, and bring the reports up to date."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from nwlib.course._marking.entering import enter_sheets
from nwlib.course._marking.reports import write_reports
from nwlib.course._marking.results import collect_results
from nwlib.course._marking.site_sheets import find_column
from nwlib.course._storage.coursework import Coursework, try_coursework
from nwlib.course._storage.settings import Settings, save_settings
from nwlib.course._storage.spreadsheets import format_number
from nwlib.course.errors import CourseError


def settle(
    folder: Path,
    name: str,
    *,
    say: Callable[[str], None],
    roster: Path | None = None,
    matches: Sequence[str] = (),
    column: str | None = None,
    due: str | None = None,
    late_penalty: float | None = None,
    extensions: Sequence[str] = (),
    days_late: Sequence[str] = (),
) -> None:
    """No notebook is run. If any value is refused, none is stored."""
    with try_coursework(folder, name, say, roster=roster) as (work, keep_roster):
        enter_sheets(work)
        settings = work.settings
        for pair in matches:
            row, ids = _split(pair, "--match ROW=ID")
            people = [_student(work, one.strip()) for one in ids.split(",") if one.strip()]
            settings.matches[_record_key(work, row)] = people
        for days, pairs in ((settings.extensions, extensions), (settings.days_late, days_late)):
            for student, number in (_split(pair, "ID=DAYS") for pair in pairs):
                days[_student(work, student, has_row=True)] = _days(number)
        if due is not None:
            settings.due = _deadline(due) if due else ""
        if late_penalty is not None:
            if not 0 <= late_penalty <= 100:
                raise CourseError(f"The late penalty is {late_penalty}. Give from 0 to 100.")
            settings.late_penalty = late_penalty
        if column is not None:
            settings.column = column
            if column and work.roster.sheets:
                find_column(work)
        keep_roster()
        save_settings(work.course, name, settings)
        _describe(settings, say)
        if work.records:
            write_reports(work)


def _split(pair: str, form: str) -> tuple[str, str]:
    left, equals, right = pair.rpartition("=")
    if not (left.strip() and equals):
        raise CourseError(f"{pair!r} does not have the form {form}.")
    return left.strip(), right.strip()


def _record_key(work: Coursework, row: str) -> str:
    """A row goes by its folder's name, or by what the reports show in their `student` column."""
    if any(record.key == row for record in work.records):
        return row
    keys = {
        result.record.key
        for result in collect_results(work).students
        if result.record and row in (result.student.id, result.record.label)
    }
    if len(keys) != 1:
        choices = f" Name one of: {', '.join(sorted(keys))}." if keys else ""
        raise CourseError(f"{len(keys)} submissions are called {row!r}.{choices}")
    return keys.pop()


def _student(work: Coursework, text: str, *, has_row: bool = False) -> str:
    if not work.roster.students:
        if has_row and all(one.student.id != text for one in collect_results(work).students):
            raise CourseError(f"No row of grades.csv is {text!r}, and there is no roster.")
        return text
    if len(found := work.roster.fitting(text)) != 1:
        raise CourseError(f"{text!r} fits {len(found)} students on the roster. Give an id.")
    return next(iter(found)).id


def _days(text: str) -> float:
    try:
        days = float(text)
    except ValueError:
        days = math.nan
    if not 0 <= days < 10_000:
        raise CourseError(f"{text!r} is not a number of days, such as 2 or 0.5.")
    return days


def _deadline(text: str) -> str:
    """A day alone means its end. With no offset, the time is this computer's."""
    try:
        time = datetime.fromisoformat(text if ":" in text else f"{text} 23:59")
        return (time if time.tzinfo else time.astimezone()).isoformat()
    except (ValueError, OverflowError):
        raise CourseError(f'The deadline {text!r} is not like "2026-01-31 23:59".') from None


def _describe(settings: Settings, say: Callable[[str], None]) -> None:
    if settings.due:
        say(f"Due: {settings.due}")
    if settings.late_penalty:
        say(f"Late penalty: {format_number(settings.late_penalty)}% of the points, for each day.")
    for title, days in (("Extensions", settings.extensions), ("Days late", settings.days_late)):
        if days:
            say(f"{title}: {', '.join(f'{key}={format_number(n)}' for key, n in days.items())}")
    for key, ids in settings.matches.items():
        say(f"{key} is from {', '.join(ids) or 'nobody'}.")
