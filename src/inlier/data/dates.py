"""Dates in text, as days since 1970-01-01."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Collection, Iterable

_EPOCH = dt.datetime(1970, 1, 1)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for length in (3, 4, None)
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<gap>[-/. ]) ?"
    r"(?P<second>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/., ] ?(?P<third>\d{1,4})"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?"
    r"\s?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<shift>[-+]\d\d):?(?P<shift_minutes>\d\d)?)?)?)?",
    re.IGNORECASE,
)
_SHORT_MONTH = re.compile(r"([a-z]{3,9})\.?(?:[-/ ]| ?['’])(\d\d)", re.IGNORECASE)
_QUARTER = re.compile(r"(?P<year>\d{4})[- ]?Q(?P<last>[1-4])|Q(?P<first>[1-4])[- ](\d{4})")
_DURATION = re.compile(
    r"(?:(?P<days>\d+) days?,? )?(?P<hour>\d+):(?P<minute>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?\s?(?P<half>[ap]m)?",
    re.IGNORECASE | re.ASCII,
)
_ORDERS = ("ymd", "dmy", "mdy")


def days(moment: dt.date) -> float:
    """Days since 1970-01-01. A time without a zone counts as UTC."""
    if not isinstance(moment, dt.datetime):
        return float(moment.toordinal() - _EPOCH.toordinal())
    since = moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or dt.timedelta())
    return since / dt.timedelta(days=1)


def readings(text: str) -> dict[str, float]:
    """The days that the text can mean, by the order of its fields: ymd, dmy or mdy."""
    if (start := _start_of_period(text)) is not None:
        return dict.fromkeys(_ORDERS, start)
    match = _DATE.fullmatch(text)
    if match is None or (clock := _clock(match)) is None:
        return {}
    fields = [match["first"], match["second"], match["third"]]
    named = any(field and field.isalpha() for field in fields)
    if not named and (match["gap"] == " " or (match["gap"] == "." and fields[2] is None)):
        return {}
    if fields[2] is None:  # a month, such as 2024-03 or Mar 2024
        year, month = fields[:2] if fields[0].isdigit() and len(fields[0]) == 4 else fields[1::-1]
        day = _day(year, month, "1") if len(year) == 4 else None
        return {} if day is None else dict.fromkeys(_ORDERS, day)
    found = {}
    for order in _ORDERS:
        year, month, number = (fields[order.index(letter)] for letter in "ymd")
        if order == "ymd" and len(year) == 2 and (named or match["gap"] == "."):
            continue  # nobody writes 24.03.15 or 24-Mar-15 with the year first
        if (day := _day(year, month, number)) is not None:
            found[order] = day + clock
    if len(found) == 1 and (named or len(fields[0]) == 4):  # fits among dates of any order
        return dict.fromkeys(_ORDERS, *found.values())
    return found


def duration(text: str) -> float | None:
    """The days in h:mm:ss, or since midnight. A bare 12:30 is none: it may be 12½ minutes."""
    match = _DURATION.fullmatch(text)
    if match is None or not (match["seconds"] or match["half"]):
        return None
    hours = float(match["hour"])
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"].lower() == "pm")
    seconds = float((match["seconds"] or "0").replace(",", "."))
    return float(match["days"] or 0) + (3600 * hours + 60 * int(match["minute"]) + seconds) / 86400


def may_lack_year(texts: Collection[str]) -> bool:
    """Whether cells such as Jan-24 make as good a series of days as they do of months."""
    found = [match for text in texts if (match := _SHORT_MONTH.fullmatch(text))]
    pairs = {(_MONTH_NUMBERS[match[1].lower()], int(match[2])) for match in found}
    if len(pairs) < 2 or not all(1 <= number <= 31 for _, number in pairs):
        return False
    as_months = [12 * number + month for month, number in pairs]
    as_days = [31 * month + number for month, number in pairs]
    months, days = (max(steps) - min(steps) + 1 for steps in (as_months, as_days))
    return days <= months or months > 6 * len(pairs)  # sparser than half-yearly


def _start_of_period(text: str) -> float | None:
    """The first day of Jan-24, 2024Q1 or Q1 2024."""
    if match := _SHORT_MONTH.fullmatch(text):
        return _day(match[2], match[1], "1")
    if match := _QUARTER.fullmatch(text):
        month = 3 * int(match["first"] or match["last"]) - 2
        return _day(match["year"] or match[4], str(month), "1")
    return None


def best_orders(cells: Iterable[dict[str, float]]) -> list[str]:
    """The orders of fields under which the most cells are dates."""
    counts = dict.fromkeys(_ORDERS, 0)
    for cell in cells:
        for order in cell:
            counts[order] += 1
    return [order for order, count in counts.items() if count == max(counts.values())]


def _day(year: str, month: str, day: str) -> float | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as in POSIX
        number = _MONTH_NUMBERS.get(month.lower()) or int(month)
        return days(dt.date(century + int(year), number, int(day)))
    except ValueError:
        return None


def _clock(match: re.Match[str]) -> float | None:
    """The time of day in UTC, in days."""
    hour, minute = int(match["hour"] or 0), int(match["minute"] or 0)
    seconds = float((match["seconds"] or "0").replace(",", "."))
    if hour > (12 if match["half"] else 24) or minute > 59 or seconds >= 61:
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    if match["shift"]:
        hour -= int(match["shift"])
        minute -= int(match["shift"][0] + (match["shift_minutes"] or "0"))
    return (3600 * hour + 60 * minute + seconds) / 86400
