"""A hook for MkDocs. Formulas are written as plain text, and this sets their indices and exponents."""

import re

_VERBATIM = re.compile(r"(<pre.*?</pre>|<code.*?</code>|<[^>]*>)", re.DOTALL)
_GROUP = r"[({]((?:[^(){}]|\([^()]*\))*)[)}]"
_EXPONENT = re.compile(rf"\^(?:{_GROUP}|([−-]?[^\W_]+(?:\.\d+)?))")
_INDEX = re.compile(rf"(?<![a-z_.])([^\W\d_]|[‖∫])_(?:{_GROUP}|(true|min|max|[^\W_]{{1,2}})\b)")


def on_page_content(html, **_):
    parts = _VERBATIM.split(html)
    parts[::2] = [_typeset(text) for text in parts[::2]]
    return "".join(parts)


def _typeset(text):
    text = _INDEX.sub(lambda found: f"{found[1]}<sub>{found[2] or found[3]}</sub>", text)
    return _EXPONENT.sub(lambda found: f"<sup>{found[1] or found[2]}</sup>", text)
