"""E-mail and street addresses. A town or postcode alone stays, since it may be what a decision rested on."""

import re
from collections.abc import Iterator

from monitor.text.masking.harmless import YEAR
from monitor.text.masking.plain import Plain, Span
from monitor.text.masking.words import FUNCTION_WORD, NUMBER_WORD, any_of
from monitor.text.screening import Screened

EMAIL = re.compile(
    r"(?<![\w.%+'*-])[\w.%+'*-]++(?:@| ?[(\[]at[)\]] ?)[\w-]++(?:(?:\.| ?[(\[]dot[)\]] ?)[\w-]++)++"
)

_STREET = any_of(
    """street st avenue ave av road rd boulevard blvd lane ln terrace parkway pkwy highway hwy crescent
    dr ct cir pl"""
)
# These are everyday words too, so they count only in capitals or after words such as "live at".
_PERHAPS_STREET = any_of(
    """drive court way place circle square sq trail trl loop plaza alley close row walk gardens grove mews
    pike ter turnpike expressway freeway route crossing cove ridge heights hill path run broadway"""
)
_CALLE = any_of(
    r"""calle avenida avda av paseo plaza pza camino carrera cra calzada carretera ctra bulevar boulevard blvd
    callejon pasaje ronda rambla privada prolongacion travesia glorieta jiron urbanizacion urb gran\svia"""
)
_MEASURE = any_of(
    "dollars? percent points? (?:minute|hour|day|week|month|year|mile|block|time)s? million billion am pm"
    " euros pesos dolares dias meses anos veces minutos horas"
)
_NUMBER = r"\d{1,6}(?:-\d{1,4}|-?[A-Za-z](?![A-Za-z])| 1/2)?"
_SPOKEN = rf"\b(?i:{NUMBER_WORD}(?:(?:[ -]| dash ){NUMBER_WORD}){{1,6}}|(?-i:One))"
_HOUSE = rf"(?:(?=\d)(?<![\w$€£.:/-])(?<!\d,){_NUMBER}|{_SPOKEN})"
_WORD = (  # of a name in any letter case
    rf"(?i:(?!{FUNCTION_WORD}|{_MEASURE})[a-z][a-z'-]{{0,20}}+\.?"
    r"|\d{1,3}(?:st|nd|rd|th)|[nsew]\.[ew]\.|[a-z])"
)
_NAME = r"(?:[A-Z][A-Za-z'-]{0,20}+(?:(?<![a-z]{3})\.)?|\d{1,3}(?i:st|nd|rd|th))"
_PARTICLE = r"(?i:(?:de|del|la|las|los|el|y)\s){0,2}"
_LIVES = any_of("live[sd]? living stay(?:s|ing)? reside[sd]? residing located home house property")
_GOES = any_of("moved? moving mail(?:ed)? sen[dt] ship(?:ped)? deliver(?:ed)?")
_VIVE = any_of("vivo vive vivimos resido")
_CUE = (
    rf"(?:{_LIVES}\s(?:is\s)?(?:at|on)|{_VIVE}\sen|{_GOES}\s(?:[a-z]{{1,10}}\s){{0,3}}?to"
    r"|(?:address|street|direccion|domicilio)(?:\w{0,7}|(?:\s[a-z]{1,10}){0,3}?\s(?:is|was|to|es|a)))"
    r"""[\s:,="']{1,5}"""
)

_UNIT_WORD = any_of(
    "apartment apt unit suite ste flat floor fl room building bldg piso puerta depto dpto departamento"
    " apartamento apto interior int local"
)
_UNIT = rf"(?:(?i:{_UNIT_WORD})\.?\s?#?|#\s?)(?:[A-Za-z]?-?\d{{1,5}}-?[A-Za-z]?|[A-Za-z])(?![A-Za-z\d])"
_POSTCODE = r"(?:\d{5}(?:-\d{4})?|(?i:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d))(?!\w)"
_COMMA = r"\.?(?:,\s{0,2}|\s{1,2})"
_TOWN = rf"{_NAME}(?: {_PARTICLE}{_NAME}){{0,2}}"
_PLACE = rf"{_PARTICLE}{_WORD}(?:,?\s{_PARTICLE}{_WORD}){{0,5}}?"
_DIRECTION = r"\.?,? (?:[NS]\.[EW]\.|[NS][EW]?|[EW]|North|South|East|West)(?![\w'])"
_PISO = r"\d\d?\.?[oa°] ?(?:[A-Z]|izq\w*|d(?:er|cha)\w*)?(?!\w)"
_TOWN_AND_POSTCODE = (
    rf"{_COMMA}\d{{5}} (?![A-Z]{{2}}){_TOWN}"
    rf"|{_COMMA}(?:(?:in\s)?{_PLACE}{_COMMA})??(?:[A-Z]{{2}}{_COMMA})?{_POSTCODE}"
    rf"|, (?!I\b|[A-Z]{{3}}){_TOWN}(?:, [A-Z]{{2}}\b)?"
)
_REST = rf"(?:{_DIRECTION})?(?:{_COMMA}(?:{_UNIT}|{_PISO})){{0,3}}(?:{_TOWN_AND_POSTCODE})?"

_SPANISH_NAME = rf"{_PARTICLE}(?:{_WORD}|\d{{1,3}}[A-Za-z]?)(?:\s{_PARTICLE}{_WORD}){{0,3}}"
_SPANISH_NUMBER = rf",?\s(?:(?i:#|n[o°]\.?|n\.o|num\.?|numero)\s?)?{_NUMBER}(?![.,]?\d|\s?(?:%|{_MEASURE}))"
_AFTER_HOUSE = "|".join(
    (
        r"(?:[NSEW]\.?\s|County\s|State\s)?(?:Broadway|(?:Highway|Hwy|Route|Road)\s\d{1,4})",
        rf"(?:{_WORD}\s|{_NAME}\s){{1,4}}(?i:{_STREET})(?!\.?\s(?:Journal|Reform))",  # oak st
        rf"(?:{_NAME}\s){{1,4}}(?=[A-Z])(?i:{_PERHAPS_STREET})",  # Maple Court
        rf"The\s(?=[A-Z])(?i:{_STREET})",
        rf"(?:(?=[A-Z])(?i:{_CALLE})|[Rr]ue|Avenue(?:\sof(?:\sthe)?)?)\s{_PARTICLE}{_TOWN}",  # Calle Luna
    )
)
_STREETS = [
    re.compile(rf"{lead}(?P<address>(?:{street}){_REST})")
    for lead, street in (
        # The number comes first, as in "Flat 3, 18 Rosemary Close".
        (
            r"(?<!\w)(?=\w)",
            rf"(?:{_UNIT},?\s)?{_HOUSE}(?:,(?=\s(?:{_NAME}\s){{1,3}}(?i:{_STREET})))?\s(?:{_AFTER_HOUSE})",
        ),
        # The number comes last, as in "Calle Mayor 12" or "PO Box 7".
        (
            r"\b(?=[a-zA-Z])",
            rf"(?:(?i:{_CALLE})\.?\s|[Cc]/\s?){_SPANISH_NAME}{_SPANISH_NUMBER}"
            r"|(?i:(?:p\.?\s?o\.?|post\soffice)\s?box|apartado(?:\spostal|\sde\scorreos))\s#?\d{1,6}",
        ),
        # Only the words before it make it an address, as in "I live at 9 ridge way".
        (
            rf"(?<![a-zA-Z])(?=[a-zA-Z])(?i:{_CUE})",
            rf"{_HOUSE},?\s(?:(?:{_WORD}\s){{0,4}}(?i:{_PERHAPS_STREET})|(?!(?i:{_MEASURE})){_TOWN})"
            rf"|(?:{_NAME}\s){{1,3}}(?i:{_STREET}|{_PERHAPS_STREET})",
        ),
        (rf"\b(?i:{_VIVE}\sen|(?:direccion|domicilio)(?:\ses|:))\s", rf"{_TOWN}{_SPANISH_NUMBER}"),
        # Only the state and ZIP code after it do, as in "77 Fox Hollow, Dover, DE 19901".
        (r"(?=\d)", rf"{_HOUSE}\s{_TOWN}(?=(?:{_COMMA}{_UNIT})?,\s{_TOWN},?\s[A-Z]{{2}}\s\d{{5}})"),
    )
]
_IN_A_YEAR = re.compile(rf"\b(?<!property )(?<!live )(?:in|the|his|her|since|by|during) {YEAR}\b")
_EMAILS, _ANY_STREET = Screened(EMAIL), Screened(*_STREETS)


def addresses(plain: Plain) -> Iterator[Span]:
    """Find e-mail addresses, and street addresses with the unit, town and postcode that follow them."""
    yield from (match.span() for match in _EMAILS.finditer(plain.lower))
    if spans := [match.span("address") for match in _ANY_STREET.finditer(plain.text)]:
        years = {match.end() - 4 for match in _IN_A_YEAR.finditer(plain.lower)}  # as in "in 2008 Wall Street"
        yield from (span for span in spans if span[0] not in years)
