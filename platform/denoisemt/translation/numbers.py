"""Numbers, with the signs, currencies and units that belong to them."""

import re

from denoisemt.translation.spans import OPAQUE
from denoisemt.translation.words import Range

# The digits of an entity, such as &#91;, are no number.
NUMBER = re.compile(r"(?<!&#)(?<!\d)(?:\d{1,3}(?:\s\d{3})+(?!\d)|\d+)(?:[.,:]\d+)*")

_CODES = "USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|INR|BRL|MXN|KRW"
_SYMBOL = r"[$¢-¥֏؋৲৳૱௹฿៛\u20a0-\u20c1﷼﹩＄￠￡￥￦]"
_CURRENCY = rf"(?:(?<![^\W\d])(?:[A-Z]{{1,3}}\$|(?:{_CODES})(?![^\W\d]))|{_SYMBOL})"
_PER_CENT = "[%‰‱٪％]"
_UNIT = rf"(?:{_PER_CENT}|°(?:\s?[CF](?![A-Za-z]))?|[℃℉])"
_SIGN = "[-‐‑–−－+＋]"
_MARK = "[±~≈<>≤≥§№]"
# After a number, or a word of a script that has spaces, a dash is a hyphen: `10-20`, `COVID-19`.
_FREE = rf"(?<![^\W\u0e00-\u0eff\u3040-\u9fff])(?<![-–.%°)$€&{OPAQUE}])"
_BEFORE = (
    rf"(?:{_MARK}{{1,2}}\s?)?(?:{_FREE}(?:{_SIGN}|#))?"
    rf"(?:(?P<currency>{_CURRENCY})\s?{_SIGN}?|{_PER_CENT})?(?:(?<!\w)\.(?<!\.\.))?"
)
# The rest of a range, a fraction or a date: `10-20`, `10%-20%`, `$10-$20`.
_RANGE = rf"(?:(?:{_PER_CENT}|{_SYMBOL}|°)?[-‐‑–/]{_SYMBOL}?\d++(?:[.,:]\d++)*+)*+"
_AFTER = (
    rf"{_RANGE}(?:[.,][-–](?!\w))?"
    rf"(?:\s?(?:{_UNIT}|(?(currency)(?!)|{_CURRENCY}(?!\d)))|\+(?!\w))?"
)
QUANTITY = re.compile(rf"(?P<before>{_BEFORE})(?P<digits>{NUMBER.pattern})(?P<after>{_AFTER})")
LONE_SYMBOL = re.compile(f"{_SYMBOL}|{_PER_CENT}")  # as in `5 Mio. €`


def digits_of(quantity: str) -> str:
    found = NUMBER.search(quantity)
    return found[0] if found else ""


def with_digits(quantity: str, digits: str) -> str:
    return NUMBER.sub(lambda _: digits, quantity, count=1)


def symbols_of(quantity: str) -> list[str]:
    """Return all but the first number, in a form that is the same for `20 €` and `€20`."""
    return sorted("".join(NUMBER.sub("", quantity, count=1).split()))


def with_symbols(text: str, digits: Range, like: str) -> Range:
    """Widen a number in a text to its symbols, if they are of a kind that `like` has too."""
    kinds = [each for each in (f"{_SIGN}|{_MARK}|[#/]", _CURRENCY, _UNIT) if re.search(each, like)]
    for found in QUANTITY.finditer(text) if kinds else ():
        if found.span("digits") == digits:
            before, after = (re.search("|".join(kinds), found[x]) for x in ("before", "after"))
            return found.start() if before else digits[0], found.end() if after else digits[1]
    return digits
