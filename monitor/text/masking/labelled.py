"""Short numbers that are private because of the words beside them, as in "loan no. 48213" or "CVV 737"."""

import re
from collections.abc import Iterator

from monitor.text.masking.harmless import MONTH, YEAR
from monitor.text.masking.plain import Plain, Span
from monitor.text.masking.words import FUNCTION_WORD, LINK, NUMBER_WORD, START, any_of
from monitor.text.screening import Screened

_ = r"[\s_-]?"  # between a label's words, in prose or in a field's name
_NUMBER_WORD = rf"(?:{any_of('numbers? num nbr no nro numero id ref reference referencia')}|#|n°)"
_ACCOUNT = any_of(
    rf"account acct? ac a/c card checking savings visa mastercard amex routing sort{_}code phone tel"
    rf" social social{_}security cuenta tarjeta telefono"
)
# A bare number after one of these is as often an amount.
_CONTRACT = any_of(
    "loan mortgage policy member(?:ship)? customer client application claim case contract licen[sc]e passport"
    " prestamo credito hipoteca poliza socio cliente solicitud contrato expediente licencia pasaporte ruta"
)
_KIND_OF_CODE = (
    r"security|verification|verify|confirmation|authentication|authori[sz]ation|auth|access|activation"
    rf"|log{_}in|sign{_}in|one{_}time|sms|text|2fa|mfa|two{_}factor|reset|recovery|backup|secret|card|digit"
)
_CLASE_DE_CODIGO = r"(?:seguridad|verificacion|confirmacion|acceso|autorizacion|un\ssolo\suso|secret[oa])"
_FEW = "(?:[3-6]|three|four|five|six|tres|cuatro|cinco|seis)"
# These name a secret or an identifier, whatever words follow them.
_SURE = any_of(
    rf"""ssn ss# i?tin ein tax(?:payer)?{_}id nss dni nie nif curp clabe seguro{_}social
    (?:my|your|mi|su)\ssocial cv[vcn]2? ccv csc cid pin nip otp pass{_}code (?:{_KIND_OF_CODE}){_}code
    (?:codigo|clave)\s(?:de\s)?{_CLASE_DE_CODIGO}
    (?:last|final|first){_}{_FEW}(?:{_}(?:digits|numbers)|(?=\s(?:of|on|are|is)\s|[\W_]{{0,4}}\d|:))
    (?:ultim[oa]s|primer[oa]s)\s{_FEW}(?:\s(?:digitos|numeros|cifras)|(?=\s(?:de|del|son)\s|\W{{1,4}}\d))
    {_FEW}\s(?:ultim[oa]s)\s(?:digitos|numeros|cifras) (?:digits|numbers?|code)\s(?:on|from)\s(?:the\s)?back
    back\sof\s(?:the|my|your)\scard (?:digitos|numeros?|codigo)\sdel?\s(?:reverso|atras|detras)"""
)
_WHOSE = any_of("the my your this el la mi su tu este")
_NAMED = (
    rf"(?:(?:{_ACCOUNT}|{_CONTRACT}){_}{_NUMBER_WORD}|(?:account|card|loan|member|policy)(?:number|num|no|id)"
    rf"|{_NUMBER_WORD}\.?\s(?:de|del|of|on|for)\s(?:{_WHOSE}\s)?(?:{_ACCOUNT}|{_CONTRACT}))"
)
_ENDING = r"(?:end(?:s|ing|ed)?|termina(?:d[oa]|n)?|acaba(?:d[oa])?|finaliza(?:d[oa])?)\s(?:in|with|en|con)"

_MARKS = r"""[\s:#=.,"'*`()\[|>?-]{0,8}+"""
_ASIDE = r"(?:[\s,()_]{1,3}[a-z']{1,16}+){0,8}?"  # such as "on the back of my card"
_LINKED = (
    rf"(?:{_ASIDE}(?:[\s,)?]{{1,3}}(?:{LINK}|{_ENDING}|with)|\)?[:=?#]|\s#))?"
    rf"(?:\s(?:now|just|still|ahora|el))?{_MARKS}"
)
_IS = rf"(?:\s(?:is|es))?{_MARKS}"
_NO_UNIT = any_of(
    "times days weeks months years hours minutes seconds points digits characters veces dias meses anos"
)
_SPOKEN = rf"{NUMBER_WORD}(?:[\s,-]{{1,2}}{NUMBER_WORD}){{2,40}}+(?<!hundred)(?<!thousand)"
# At least three digits, with any letters and further groups that belong to them.
_WRITTEN = (
    r"(?=(?:[a-z/·. ,-]{0,8}\d){3})(?:[a-z]{1,6}[-/]?){0,2}\d[a-z\d]{0,30}+"
    r"(?:[-/·][a-z\d]{1,20}+|[ .,]\d{1,20}+|(?<!\d\d), \d(?!\d)){0,20}+"
)
_VALUE = rf"(?<!\d)(?P<value>(?<![a-z]){_SPOKEN}|{_WRITTEN})(?![ -]{_NO_UNIT})"
_WHOLE = r"(?<!\.\d\d)(?<!,\d{3})"  # the value is not written as an amount

_CODE = any_of("code codigo clave token")
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        # the PIN for my card is 4821
        rf"{START}(?:{_SURE}(?:{_}{_NUMBER_WORD})?|{_NAMED}){_LINKED}{_VALUE}",
        # loan number AB 12345
        rf"{START}{_NAMED}{_IS}(?P<value>(?!{FUNCTION_WORD})[a-z]{{2,3}} \d{{4,20}})",
        # account 48213
        rf"{START}{_ACCOUNT}{_IS}(?<![,?] )(?<![a-z]{{2}}[^ct]\. ){_VALUE}{_WHOLE}",
        # loan 48213, but not loan 25000
        rf"{START}{_CONTRACT}[\s:(]{{1,2}}(?=[a-z-]{{1,7}}\d|\d{{5}}|\d{{2,4}}-\d){_VALUE}{_WHOLE}(?<!00)",
        # the one ending in 4821
        rf"{START}(?:{_ENDING}(?! {YEAR})|ending|terminacion){_MARKS}(?=\d{{3}}){_VALUE}{_WHOLE}",
        # the card that ends in 2024
        rf"{START}(?:{_ACCOUNT}|{_CONTRACT})(?:\s[a-z]{{1,8}}){{0,2}}?\s{_ENDING}{_MARKS}{_VALUE}",
        # the code you sent was 4821
        rf"{START}{_WHOSE}\s{_CODE}{_LINKED}(?=\d{{4}}|\d{{3}}[ -]\d){_VALUE}",
        # code 482913, enter code 4821
        rf"{START}(?<!zip.)(?<!postal.){_CODE}{_IS}(?P<value>\d{{3}} ?\d{{2,3}})(?!\d)",
        rf"{START}(?:clave|(?:use|enter|type)\scode){_MARKS}(?=\d{{4}}){_VALUE}",
        # 482913 is your code
        rf"(?=\d)(?<![\d,.])(?P<value>\d(?:[ -]?\d){{2,9}}+)\s(?:\(|(?:is|are|as|for|es|son|como)\s"
        rf"(?:{_WHOSE}\s)?(?:[a-z]{{1,16}}\s)??)(?:{_SURE}|{_NAMED}|{_CODE})",
    )
]
_EXPIRY = re.compile(
    rf"{START}{any_of('exp expir(?:y|es|ation|ing|a) valid.thru vence vencimiento caduca caducidad')}"
    rf"(?:[\s_](?:date|is|on|in|el|en|es)){{0,2}}{_MARKS}(?P<value>{MONTH} ?[/-] ?(?:20)?\d\d)(?![/-]?\d)"
)
_LABELLED = Screened(*_PATTERNS, _EXPIRY)


def labelled_numbers(plain: Plain) -> Iterator[Span]:
    """Find security codes, expiry dates, and whole or partial account, loan and identity numbers."""
    return (match.span("value") for match in _LABELLED.finditer(plain.suspect))
