"""The words by which a claim is matched with its sources, in English and Spanish."""

import re
import unicodedata

from monitor.text.quantities import quantities

_STEM = 5  # letters; a prefix joins a word's forms, and often an English word with its Spanish cognate
_WORD = re.compile(r"[a-z]{3,}")
_FUNCTION_WORDS = """
    about after all also and any are been before both but can could did does don each for from had has
    have her here him his how into its just like may more most much must not off once only our out over
    per she should some such than that the their them then there these they this those too very was were
    what when where which while who why will with would yes you your yours algo ante aqui como con cual
    cuando cuanto cuanta del desde donde ella ellos entre esa ese eso esta estan este esto fue han hasta
    hay las les los mas mis muy nos nuestra nuestro para pero por puede puedo que ser sin sobre solo son
    sus tambien tengo tiene todo tus una uno unos usted
"""
_STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


def terms(text: str) -> frozenset[str]:
    """Return the stems of a text's content words, and the values of its numbers."""
    letters = unicodedata.normalize("NFKD", text.casefold()).replace("\u0301", "").replace("\u0303", "")
    stems = (word.removesuffix("s")[:_STEM] for word in _WORD.findall(letters) if word not in _STOP_WORDS)
    return frozenset({*stems, *(f"{each.amount:.12g}" for each in quantities(text) if each.firm)})


def is_number(term: str) -> bool:
    return term[0].isdigit()
