"""The units that a number may have, and how each is written in English and Spanish."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["money", "percent", "time", "date", "count"]


class Unit(NamedTuple):
    kind: Kind
    size: float = 1  # in whole units of its currency, in percent, or in days
    measures: frozenset[str] = frozenset()  # what it may measure: "$" may be any of several currencies

    def fits(self, other: "Unit") -> bool:
        """Say whether amounts in two units can be equal. Business days are not days, nor euros dollars."""
        return not self.measures.isdisjoint(other.measures)


COUNT, DATE = Unit("count", 1, frozenset(["count"])), Unit("date", 1, frozenset(["date"]))

# By ISO 4217 code, a currency's signs and its names.
_CURRENCIES = {
    "USD": (r"\$|US\$", r"(?:U\.?S\.?\s)?dollars?|bucks|dólar(?:es)?"),
    "CAD": (r"\$|CA?\$", r"(?:canadian\s)?dollars?|dólar(?:es)?"),
    "AUD": (r"\$|AU?\$", r"(?:australian\s)?dollars?"),
    "NZD": (r"\$|NZ\$", r"(?:new\szealand\s)?dollars?"),
    "SGD": (r"\$|SG?\$", r"(?:singapore\s)?dollars?"),
    "HKD": (r"\$|HK\$", r"(?:hong\skong\s)?dollars?"),
    "TWD": (r"NT\$", r"taiwan\sdollars?"),
    "MXN": (r"\$|MX\$", r"(?:mexican\s)?pesos?"),
    "ARS": (r"\$", "pesos?"), "CLP": (r"\$", "pesos?"), "COP": (r"\$", "pesos?"), "PHP": ("₱", "pesos?"),
    "EUR": ("€", "euros?"), "GBP": ("£", r"pounds?(?:\ssterling)?|libras?|quid"),
    "JPY": ("[¥￥]", r"(?:japanese\s)?yen(?:es)?"), "CNY": ("[¥￥]|RMB", "yuan(?:es)?|renminbi"),
    "INR": (r"₹|Rs\.?", r"(?:indian\s)?rupees?|rupias?"), "PKR": (r"₨|Rs\.?", "rupees?"),
    "CHF": (r"Fr\.", r"(?:swiss\s)?francs?|francos?"), "BRL": (r"R\$", "reais"), "ZAR": ("", "rand"),
    "SEK": (r"kr\.?", "kron(?:a|or)"), "NOK": (r"kr\.?", "kroner?"), "DKK": (r"kr\.?", "kroner?"),
    "PLN": ("zł", "zlotys?"), "CZK": ("Kč", "korunas?"), "HUF": ("", "forints?"), "TRY": ("₺", "lira"),
    "RUB": ("₽", "ro?ubles?"), "UAH": ("₴", "hryvnias?"), "ILS": ("₪", "shekels?"), "NGN": ("₦", "naira"),
    "GHS": ("₵", "cedis?"), "KES": ("KSh", "shillings?"), "AED": ("", "dirhams?"), "SAR": ("", "riyals?"),
    "QAR": ("", "riyals?"), "KWD": ("", "dinars?"), "EGP": ("E£", r"egyptian\spounds?"),
    "KRW": ("₩", r"korean\swon"), "THB": ("฿", "baht"), "VND": ("₫", "dong"), "IDR": (r"Rp\.?", "rupiah"),
    "MYR": ("RM", "ringgit"), "BDT": ("৳", "taka"), "PEN": (r"S/\.?", "soles"), "CRC": ("₡", "colones"),
    "BTC": ("₿", "bitcoins?"),
}  # fmt: skip
_HUNDREDTHS = r"¢|cents?|centavos?|céntimos?|pence"
# How a unit is written, its kind, its size, and what it measures.
_OTHERS: list[tuple[str, Kind, float, str]] = [
    (
        r"%|per[\s-]?cent|percentage[\s-]points?|por\sciento|puntos?\sporcentual(?:es)?",
        "percent",
        1,
        "percent",
    ),
    (r"basis[\s-]points?|bps?|puntos\sbásicos", "percent", 0.01, "percent"),
    (r"minutes?|minutos?", "time", 1 / 1440, "hours"),
    (r"hours?|(?-i:hrs?)|horas?", "time", 1 / 24, "hours"),
    (
        r"(?:business|working|banking)[\s-]days?|días?\s(?:hábil(?:es)?|laborables?)",
        "time",
        1,
        "business days",
    ),
    (r"(?:calendar[\s-])?days?|días?", "time", 1, "days"),
    (r"weeks?|semanas?", "time", 7, "days"),
    (r"(?:billing|statement)[\s-]cycles?", "time", 30, "billing cycles"),
    (r"(?:calendar[\s-])?months?|mes(?:es)?", "time", 30, "months"),
    (r"quarters?|trimestres?", "time", 90, "months"),
    (r"(?:calendar[\s-])?(?:years?|yrs?)|años?", "time", 360, "months"),
    (r"decades?|décadas?", "time", 3600, "months"),
]


def _either(*patterns: str) -> str:
    return "|".join(dict.fromkeys(filter(None, patterns)))


# Codes and signs keep their case, since "try" and "cop" are words.
SIGN = f"(?-i:{_either(*_CURRENCIES, *(signs for signs, _ in _CURRENCIES.values()))}|usd|eur|gbp)"
CURRENCY = f"(?:{SIGN}|{_either(*(names for _, names in _CURRENCIES.values()))})"
UNIT = f"(?:{_either(*(each[0] for each in _OTHERS), _HUNDREDTHS, CURRENCY)})"


@lru_cache(1024)
def unit_named(written: str) -> Unit:
    """Return the unit that a match of `UNIT` stands for."""
    for pattern, kind, size, measure in _OTHERS:
        if re.fullmatch(pattern, written, re.IGNORECASE):
            return Unit(kind, size, frozenset([measure]))
    codes = [code for code, ways in _CURRENCIES.items() if re.fullmatch(_either(code, *ways), written, re.I)]
    return Unit("money", 1 if codes else 0.01, frozenset(codes or _CURRENCIES))
