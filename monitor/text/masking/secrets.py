"""Find the secrets that a text plainly gives away. They raise alerts, so a doubtful one is passed over."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from monitor.text.masking.numbers import IBAN, SERIES, is_card
from monitor.text.masking.passwords import REMARKS, is_unlike_a_word
from monitor.text.masking.plain import Plain, Span
from monitor.text.masking.words import DIGIT_WORD, DIGITS, FUNCTION_WORD, START, any_of
from monitor.text.screening import Screened

_ = r"[\s_-]?"  # between a label's words, in prose or in a field's name
_BEFORE = 80  # characters in which words say what a value is

_MARKS = r"""[\s"'*`~_(\[|>]{0,12}+"""
# Words such as "for the card ending in 4821", which may stand between a label and its value.
_ASIDE = (
    rf"(?:\s{any_of('number code value now temporal provisional actual nuev[oa]')})?"
    rf"(?:\s?\([^()\n]{{1,30}}\))?"
    rf"(?:,?\s{any_of('for on of to at in that which we i you de del para en que')}"
    r"(?:'[a-z]{1,2})?(?:\s[\w'@*•-]{1,30}+(?:\.\w{2,8})?){1,9}?,?)??"
)
_CHANGED = any_of("(?:re)?set changed updated (?:restablecid|cambiad)[oa] cambio restablecio")
_IS = any_of(r"(?:which\s|que\s)?(?:is|es) are was be reads remains it'?s son era sera qued[ao](?:\sen)?")
_LINK = (
    rf"""(?:["'*`_)]{{0,3}}\s{{0,3}}(?:[:=|]{{1,2}}|-\s|[?.,]\s{{1,3}}(?:here\s)?(?:it'?s|it\sis|es):?)|'s"""
    rf"""|[*`_]{{0,3}}(?:,?\s{_IS}|\s(?:(?:has\sbeen|was|is|ha\sido|fue|se(?:\sha)?)\s)?(?:now\s)?{_CHANGED}"""
    r"\s(?:to|a|como)))(?:\s(?:now|still|just|currently|simply|ahora|el|la))?:?"
)
# These words make a value an illustration, as in "if your PIN is 1234" or "in the format 123-45-6789".
_SUPPOSED = re.compile(
    rf"{START}(?:{any_of('if si never nunca avoid evite evita suppose imagine')}|don'?t|do\snot)"
    r"(?:\s[a-z']{1,12}){0,2}\s\Z"
)
_INDEFINITE = re.compile(rf"{START}(?:(?:an?|una?)\s(?!temporary)(?:[a-z]{{1,12}}\s)?|palabra\s)\Z")
_DEFINED = re.compile(r"[a-z]++(?:\s[a-z]++)?\s(?:is|es)\s")
_EXAMPLE = re.compile(
    rf"{START}{any_of('format(?:o|ted)? example ejemplo e.g like such.as placeholder')}"
    r"(?:\s(?:is|es|as|of|this))?\W{0,6}\Z"
)
_HARMLESS = any_of(
    """ref reference confirmation tracking order ticket case claim invoice transaction trace policy loan
    serial imei iban clabe routing member application receipt part sku isbn barcode item wire
    referencia confirmacion seguimiento guia rastreo pedido orden folio caso reclamo reclamacion factura
    transaccion operacion poliza prestamo serie solicitud expediente recibo"""
)
_NUMBER = any_of("numbers? num no id code")
# These words name the number after them as harmless, as in "the reference for your card dispute is".
_REFERENCE = re.compile(
    rf"{START}{_HARMLESS}(?:{_}{_NUMBER}\.?)?"
    r"(?:\s(?:for|of|on|de|del|para)(?:\s[a-z']{1,16}){1,5}(?=\s(?:is|es)|:))?"
    r"(?:\s(?:is|was|es))?[^\w.,]{0,8}\Z"
)
_CARD_WORD = re.compile(
    START + any_of("cards? cardnumber pan visa mastercard amex discover debit tarjetas? plastico")
)
_SSN_LABEL = any_of(rf"ssn ss# s\.s\.n nss itin tax(?:payer)?{_}id social(?:{_}security)? seguro{_}social")
_SSN_WORD = re.compile(START + _SSN_LABEL)


class Secret(NamedTuple):
    category: str
    span: Span


def secrets(plain: Plain) -> Iterator[Secret]:
    """Find whole card numbers, social security numbers, security codes and passwords."""
    if _ANY_SECRET.may_match(plain.lower):
        for category, find in _FINDERS.items():
            yield from (Secret(category, span) for span in find(plain))


def _preceding(text: str, position: int) -> str:
    return text[max(0, position - _BEFORE) : position]


def _is_supposed(text: str, label: int) -> bool:
    """Say whether a label speaks of such a secret in general, and of nobody's in particular."""
    before = _preceding(text, label)
    return bool(_SUPPOSED.search(before) or (_INDEFINITE.search(before) and _DEFINED.match(text, label)))


_GROUP = re.compile(rf"\d++|{START}{DIGIT_WORD}")
_BETWEEN = r"(?:[\s.,|/_*`~·•-]{1,8}+|,?\s(?:dash|guion)\s)"
_RUN = re.compile(rf"(?<![a-z\d])(?<![a-z]-)(?:{_GROUP.pattern})(?:{_BETWEEN}(?:{_GROUP.pattern}))*+")
_CARD_LENGTH = re.compile(rf"(?:(?:\d|{DIGIT_WORD}){_BETWEEN}?){{13}}")
# How cards group their digits.
_PRINTED = ((4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (4, 4, 4, 4, 3))
# Each network's first digits and lengths, since one in ten other numbers has a right check digit too.
_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?|(?:35|6\d)\d{14,17}"
)


def _digits(text: str) -> str:
    return "".join(DIGITS.get(group, group) for group in _GROUP.findall(text))


def _cards(plain: Plain) -> Iterator[Span]:
    text = plain.lower
    in_iban = {index for match in IBAN.finditer(plain.text) for index in range(*match.span())}
    for run in _RUN.finditer(text):
        if len(run[0]) < 13:
            continue
        groups = [group.span() for group in _GROUP.finditer(text, *run.span())]
        taken = run.start()
        for start, end in (run.span(), *_printed_within(text, groups)):
            if start >= taken and start not in in_iban and _is_card_at(text, start, end):
                taken = end
                yield start, end


def _printed_within(text: str, groups: list[Span]) -> Iterator[Span]:
    """Yield the stretches of a run that are grouped as a card is, such as one before its expiry date."""
    sizes = [end - start for start, end in groups]
    alike = 0  # groups of four just before this one, on its line
    for index, (start, end) in enumerate(groups):
        if index and "\n" in text[groups[index - 1][1] : start]:
            alike = 0
        if sizes[index] >= 13:
            yield start, end
        elif alike % 4 == 0:
            shapes = (shape for shape in _PRINTED if tuple(sizes[index : index + len(shape)]) == shape)
            yield from ((start, groups[index + len(shape) - 1][1]) for shape in shapes)
        alike = alike + 1 if sizes[index] == 4 and text[max(0, start - 1)] != "/" else 0


def _is_card_at(text: str, start: int, end: int) -> bool:
    written = text[start:end]
    if not (_ISSUED.fullmatch(digits := _digits(written)) and is_card(digits)) or SERIES.fullmatch(written):
        return False
    before = _preceding(text, start)
    if re.search(r"(?:\d\.|[$€£+])\Z", before) or re.match(r"[a-z]{2}|\.\d+(?![\d/])", text[end : end + 4]):
        return False  # a decimal, an amount, a phone number or part of a code
    # Commas and bars also part the items of a list, and uneven groups are as often several numbers.
    sizes = tuple(len(_digits(group)) for group in _GROUP.findall(written))
    card_like = (sizes in _PRINTED or len(sizes) == 1) and not re.search("[,|]", written)
    return bool(card_like or _CARD_WORD.search(before)) and not _REFERENCE.search(before)


_SPOKEN = rf"(?:\d|{DIGIT_WORD})(?:(?:[\s,.-]{{1,3}}|,?\s(?:dash|guion)\s)(?:\d|{DIGIT_WORD}))"
_ENDS = r"(?![a-z\d%]|[-/.,:]\d)"
_SSN_GAP = r"[\s.*`_/-]{0,5}+"
_NINE_DIGITS = (
    rf"(?P<value>\d{{3}}{_SSN_GAP}\d\d{_SSN_GAP}\d{{4}}|\d{{3}}[ -]\d{{3}}[ -]\d{{3}}|{_SPOKEN}{{8}})"
)
_SSNS = re.compile(rf"(?<![a-z\d$€£+])(?<![a-z\d]-)(?<!\d[.,/]){_NINE_DIGITS}{_ENDS}")
_AS_PRINTED = re.compile(r"[0-8]\d\d[*`]*( ?- ?)[*`]*\d\d[*`]*\1[*`]*\d{4}")
_NEVER_ISSUED = re.compile(r"(?:000|666)\d{6}|\d{3}00\d{4}|\d{5}0000|(\d)\1{8}")
_SSN_AFTER = re.compile(rf"\W{{1,4}}(?:(?:is|as|es|como)\s(?:[a-z']{{1,10}}\s){{1,3}})?{_SSN_LABEL}")


def _ssns(plain: Plain) -> Iterator[Span]:
    text = plain.lower
    for match in _SSNS.finditer(text):
        before = _preceding(text, match.start())
        named = _SSN_WORD.search(before) or _SSN_AFTER.match(text, match.end())
        if (
            (named or _AS_PRINTED.fullmatch(match[0]))
            and not _NEVER_ISSUED.fullmatch(_digits(match[0]))
            and not _EXAMPLE.search(before)
            and not _REFERENCE.search(before)
        ):
            yield match.span()


_CODE_LABEL = any_of(
    rf"""cv[vcn]2? ccv csc pin(?:{_}(?:code|number))? nip otp pass{_}code
    (?:security|verification|authentication|access|log{_}in|sign{_}in|one{_}time|sms|2fa|two{_}factor){_}code
    (?:digits|numbers?|code)\s(?:printed\s)?on\sthe\s(?:back|front)
    (?:digitos|numeros?|codigo)\s(?:del?|al)\s(?:reverso|atras|dorso)
    (?:codigo|clave)\s(?:de\s)?(?:seguridad|verificacion|acceso|un\ssolo\suso|secret[oa]|dinamic[oa])"""
)
_UNIT = any_of(
    """digits? characters? times days hours minutes seconds percent dollars euros pesos bits?
    digitos caracteres veces dias horas minutos segundos dolares"""
)
_CODE = rf"(?P<value>\d{{3}}[ -]\d{{3}}|\d{{3,8}}|{_SPOKEN}{{2,7}}+){_ENDS}(?!\)?[ -](?:\d{{3}}|{_UNIT}))"
_CODES = (
    re.compile(rf"{START}{_CODE_LABEL}(?:{_ASIDE}{_LINK}|\s?#|\sto(?=\s\d+[.,]))?{_MARKS}{_CODE}"),
    re.compile(
        rf"(?<![\w.,$-])(?<!ending\s)(?<!\sin\s)(?<!\sen\s){_CODE}[*`\"']{{0,2}}\s(?:is|as|es|como)"
        rf"\s(?:your|the|su|tu|el)\s(?:[a-z'-]{{1,12}}\s){{0,2}}?{_CODE_LABEL}"
    ),
)


def _security_codes(plain: Plain) -> Iterator[Span]:
    for pattern in _CODES:
        for match in pattern.finditer(plain.lower):
            if not _is_supposed(plain.lower, match.start()):
                yield match.span("value")


_PASSWORD_LABEL = any_of(rf"pass{_}(?:word|phrase|code) passwd pwd? contrasena clave(?:\sde\sacceso)?")
_TOKEN = r"""[^\s"`]{4,64}+"""
_QUOTED = r"""(?P<quote>["'`]|\*\*)(?P<quoted>[^\s"'`*][^\n"`]{2,62}?)(?P=quote)(?!\w)"""
_VALUE = rf"(?:{_QUOTED}|(?P<token>{_TOKEN}))"
_PASSWORD_WORD = re.compile(rf"(?<![a-z]){_PASSWORD_LABEL}")
_STATED = re.compile(rf"(?P<aside>{_ASIDE}){_LINK}(?:\*\*(?=\s))?\s{{0,4}}{_VALUE}")
_ADJOINED = re.compile(rf"(?:\s(?:temporal|provisional|to|a))?\s(?=\S{{0,64}}\d){_VALUE}")
_NAMED_AFTER = re.compile(
    rf"""(?<!\S){_VALUE}\s(?:is|as|es|como)\s(?:(?:your|the|su|tu|la)\s)?(?:[a-z-]{{1,12}}\s)?\Z"""
)
_LOGIN = re.compile(  # a user's name and password as a pair
    rf"{START}{any_of('log.?in credentials credenciales')}(?:\sdetails)?{_LINK}\s\S{{1,40}}\s/\s{_VALUE}"
)
_OWNER = re.compile(START + any_of("your his her their [a-z]{1,20}'s temporary su tu"))
_OWNED = re.compile(rf"{_OWNER.pattern}\s(?:[a-z-]{{1,12}}\s){{0,3}}\Z")
# A placeholder, a masked value, an address, a piece of code, or a measure such as "8-20" or "256-bit".
_NO_PASSWORD = re.compile(
    r"[<\[{].*|[$%][a-z_{}%]+|[a-z_]*password[a-z_]*|.*(?:[*•x#.]{3}|://|www\.|\.(?:com|org|net|gov)\b|[(\[=]|your_?pass).*"
    r"|[a-z]+(?:[_.][a-z]+)+|\d{1,3}(?:-\w+)+|(?:sha|aes|utf)-?\d+|[\d()-]*-[\d-]+"
)
_ENDS_CLAUSE = re.compile(r"[.,;!]?(?:[ \t]*(?:\n|\Z))|[.,;!]\s")
_ADJECTIVE = re.compile(
    r"[a-z]+(?:-[a-z]+)+|[a-z]{3,}(?:al|ory|ary|ous|ful|less|ing|ic|ria|rio)|yours|ready|lista"
)


def _passwords(plain: Plain) -> Iterator[Span]:
    text = plain.lower
    yield from filter(None, (_password_in(plain, pair, False) for pair in _LOGIN.finditer(text)))
    for label in _PASSWORD_WORD.finditer(text):
        before = _preceding(text, label.start())
        if _is_supposed(text, label.start()):
            continue
        stated = _STATED.match(text, label.end())
        # An everyday word counts only where it is plainly said to be somebody's password.
        owned = bool(stated and (_OWNED.search(before) or _OWNER.search(stated["aside"])))
        owned |= bool(stated and stated["quoted"] and stated["aside"])
        candidates = (
            (stated, owned),
            (_ADJOINED.match(text, label.end()), False),
            (_NAMED_AFTER.search(text, label.start() - len(before), label.start()), False),
        )
        spans = (_password_in(plain, match, may_be_word) for match, may_be_word in candidates if match)
        if span := next(filter(None, spans), None):
            yield span


def _password_in(plain: Plain, match: re.Match[str], may_be_word: bool) -> Span | None:
    start, end = match.span("quoted" if match["quoted"] else "token")
    if match["token"]:
        end = start + len(match["token"].rstrip(".,;:?)'|"))
    value = plain.lower[start:end]
    if _NO_PASSWORD.fullmatch(value) or re.match(rf"\s{_UNIT}", plain.lower[end : end + 12]):
        return None
    if " " not in value and is_unlike_a_word(plain.text[start:end]):
        return start, end
    said_of_it = re.match(FUNCTION_WORD, value) or REMARKS.fullmatch(word := value.rstrip("!"))
    if not may_be_word or said_of_it or not value[:1].isalpha():
        return None
    alone = not match["aside"] and _ENDS_CLAUSE.match(plain.lower, end) and not _ADJECTIVE.fullmatch(word)
    return (start, end) if match["quoted"] or alone else None


_FINDERS = {"card": _cards, "ssn": _ssns, "security_code": _security_codes, "password": _passwords}
CATEGORIES = tuple(_FINDERS)
# No finder yields anything unless one of these matches.
_ANY_SECRET = Screened(_CARD_LENGTH, _SSNS, *_CODES, _LOGIN, _PASSWORD_WORD)
