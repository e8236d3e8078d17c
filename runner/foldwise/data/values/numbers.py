"""Numbers as people write them: `1.234,5`, `$4.99`, `(12)`, `10,000+`, `7%`, `19M`."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Context, Decimal
from typing import NamedTuple

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, pa, pc
from foldwise.data.values.conventions import MARKS, CandidateParses
from foldwise.data.values.text import Texts, to_flags

PLAIN = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
"""A number with no grouping or decoration, and either decimal mark."""
GROUPABLE = r"[+-]?(?:[1-9][0-9]{0,2}[.,][0-9]{3}|0,000)"
"""A plain number such as `1,234`, whose mark could be a thousands separator."""
CHOICES = r"[1-9][0-9]?(?:,[1-9][0-9]?)*"
"""A list of multiple-choice answers, such as `2,3`."""
LONG_ID = r"[0-9]{16,}"
"""A whole number that may have more digits than a float holds."""
FLOAT = re.compile(rf"(?!.*,){PLAIN}|[+-]?inf")
"""A number as it is written in a config, with a decimal point."""
NUMBER_START = re.compile(r"[^\w]{0,4}(?:(?:[A-Z]{1,3}|Rs)\W{0,2})?\d")

_CURRENCY = r"(?:US|[ACR])?\$|[£¥\u20a0-\u20c0]|Rs\.?|USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY"
_WRITTEN = re.compile(
    rf"(?P<sign>[+-])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[+-])?"
    r"(?P<digits>[.,]?[0-9]+(?:[.,' ][0-9]+)*[.,]?)(?P<exponent>[eE][+-]?[0-9]{1,4})?"
    rf" ?(?:(?P<after>{_CURRENCY})|(?P<unit>%|(?:°|[^\W\d_])(?:[^\W\d_]|[ /.])*[23]?))?"
    r"(?P<end>[+-])?"
)
_GUARDED = re.compile(r"""^(?:'|="(?=.*"$))(.*?)"?$""")
"""The `'123` or `="123"` that an export writes to stop a spreadsheet from reformatting a number."""
_BRACKETED = re.compile(rf"({_CURRENCY})? ?\((.*)\)")
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{other}' ])(?:\d{{3}}(?P=group))*\d{{3}}"
        rf"{commas_only})(?:[{mark}](?P<fraction>\d*))?"
    )
    # India groups by two before the last three digits, and always with commas. Sites that
    # round to thousands write nought as 0,000.
    for mark, other, commas_only in ((".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}|0,000"), (",", ".", ""))
}
_SAME_CURRENCY = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "INR": "₹", "Rs": "₹", "Rs.": "₹"}
_LOOKALIKES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞)", re.IGNORECASE)
_EXACT = Context(prec=400, traps=[])


def normalise_characters(text: str) -> str:
    """Normalise full-width digits, typographic signs and unusual spaces to their ASCII forms."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


class WrittenNumber(NamedTuple):
    """A number's text, split into its sign, digits, exponent, currency and unit."""

    sign: str
    digits: str
    exponent: str = ""
    currency: str = ""
    unit: str = ""
    open_ended: bool = False
    """Whether it ends with `+`, as in `10,000+`."""

    @classmethod
    def of(cls, text: str) -> WrittenNumber | None:
        """Split a text into its parts, or return None if it is not a number."""
        if len(text) > 100:
            return None
        text = _GUARDED.sub(r"\1", normalise_characters(text))
        if _INFINITY.fullmatch(text):
            return cls("-" if text[0] == "-" else "", "inf")
        if bracketed := _BRACKETED.fullmatch(text):
            text = "-" + (bracketed[1] or "") + bracketed[2]
        if not (match := _WRITTEN.fullmatch(text)):
            return None
        part = match.groupdict("")
        sign = part["sign"] + part["inner"] + part["end"].strip("+")
        if len(sign) > 1 or (part["before"] and part["after"]):
            return None
        currency, unit = part["before"] or part["after"], part["unit"].strip()
        return cls(sign, part["digits"], part["exponent"], currency, unit, part["end"] == "+")

    def value(self, mark: str, factor: float = 1) -> float:
        """Return the number times `factor`, or NaN if its digits are invalid with this decimal
        mark."""
        if self.digits == "inf":
            return float(self.sign + "inf")
        if not (match := _DIGITS[mark].fullmatch(self.digits)):
            return float("nan")
        whole = match["whole"].replace(match["group"] or ",", "")
        text = f"{self.sign}0{whole}.{match['fraction'] or 0}{self.exponent}"
        # In decimal, so that 1.1 thousand is exactly 1100.
        return float(text if factor == 1 else _EXACT.multiply(Decimal(text), Decimal(str(factor))))


def matches(texts: Texts, pattern: str) -> pa.Array:
    """Mark the texts that match `pattern` in full."""
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def currency_of(text: str | None) -> str:
    """Return the usual sign of an amount's currency, or an empty string if it has none."""
    written = WrittenNumber.of(text) if text and re.search(_CURRENCY, text) else None
    return usual_sign(written.currency) if written else ""


def usual_sign(currency: str) -> str:
    """Return the canonical spelling of a currency, such as `$` for `USD`."""
    return _SAME_CURRENCY.get(currency, currency)


def is_number(text: str) -> bool:
    """Whether a text is a number with no unit but a percent sign."""
    if FLOAT.fullmatch(text):
        return True
    written = WrittenNumber.of(text)
    return written is not None and written.unit in ("", "%")


class NumberTexts:
    """A column's distinct texts, split into parts once so that either decimal mark can be tried."""

    def __init__(self, texts: pa.Array) -> None:
        self._filled = to_flags(texts.is_valid())
        self._is_plain = to_flags(matches(texts, PLAIN))
        self._plain = texts.filter(self._is_plain)
        self._plain_marks = [
            mark
            for mark in MARKS
            if len(self._plain) and pc.any(pc.match_substring(self._plain, mark)).as_py()
        ]
        others = np.flatnonzero(self._filled & ~self._is_plain)
        parts = zip(others, map(WrittenNumber.of, texts.take(others).to_pylist()), strict=True)
        self._written = {position: written for position, written in parts if written}
        self.currencies = {written.currency for written in self._written.values()} - {""}
        self.one_currency = len(set(map(usual_sign, self.currencies))) <= 1
        counts = Counter(written.unit for written in self._written.values())
        self.units = [unit for unit, _ in counts.most_common() if unit]
        """The units that occur, most frequent first."""
        self.is_bare = self._is_plain.copy()
        """Which values are numbers with no unit."""
        self.is_bare[[at for at, written in self._written.items() if not written.unit]] = True
        self.open_ended = any(written.open_ended for written in self._written.values())

    def needs_rule(self, units: Collection[str] = ()) -> bool:
        """Whether the user must decide something, such as the meaning of `3+` or of an unknown
        unit."""
        percentages = self.units == ["%"] and not self.is_bare.any()
        has_other_units = not percentages and any(unit not in units for unit in self.units)
        return self.open_ended or not self.one_currency or has_other_units

    def parses(self, marks: Sequence[str], units: Mapping[str, float]) -> CandidateParses:
        """Parse the texts with each of the decimal `marks`.

        `units` gives the multiplier of each suffix, and of each currency if there are several.
        """
        factors = {"": 1, "%": 0.01} | dict.fromkeys(self.currencies, 1)
        if not self.one_currency:
            factors |= dict.fromkeys(self.currencies, float("nan"))
        factors |= {normalise_characters(unit): factor for unit, factor in units.items()}
        commas = "," in self._plain_marks or any(
            "," in written.digits for written in self._written.values()
        )
        usual: str | None = "."
        if self.open_ended:
            # In 10,000+ the mark separates thousands: a lower bound is a round number.
            usual = "." if commas else ","
        elif commas and not self.currencies & {"$", "£"}:
            usual = None
        options = {mark: self._read(mark, factors) for mark in marks}
        return CandidateParses.best(options, self._filled, usual)

    def _read(self, mark: str, factors: Mapping[str, float]) -> Floats:
        plain, other = self._plain, "," if mark == "." else "."
        if other in self._plain_marks:
            wrong = pc.and_not(pc.match_substring(plain, other), matches(plain, GROUPABLE))
            plain = pc.replace_substring(
                pc.if_else(wrong, pa.scalar(None, plain.type), plain), other, ""
            )
        if mark == "," and mark in self._plain_marks:
            plain = pc.replace_substring(plain, ",", ".")
        values = np.full(len(self._filled), np.nan)
        if len(plain):
            values[self._is_plain] = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        for position, written in self._written.items():
            factor = factors.get(written.unit, np.nan) * factors[written.currency]
            values[position] = written.value(mark, factor)
        return values
