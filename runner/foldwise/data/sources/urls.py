"""Recognising URLs, and hiding their credentials."""

import re

HIDDEN = "***"
_IN_ARGUMENT = re.compile(r"""\w+://(?:(?!,['"]?\w+://|['"](?:[,\]}]|$)).)+""")
"""A URL inside an argument. It ends at a closing quote or the next URL; any other quote may be part
of a password."""


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_database_url(text: str) -> bool:
    """Whether it is any other kind of URL, such as `postgresql://host/shop`."""
    return bool(re.match(r"[A-Za-z][\w+]+://", text)) and not is_url(text)


def redacted(url: str) -> str:
    """Hide a URL's user, password and query values, and drop its fragment. A path is unchanged."""
    if not is_url(url) and (not is_database_url(url) or url.startswith("sqlite:")):
        return url
    # An unescaped # or ? in a password would otherwise pass for the end of the host.
    # So would a slash, which shows as a colon with no port number after it.
    url = re.sub(r"^([\w+]+://)(?:[^/]*|[^/:\[]*:(?!\d*/)[^@]*)@", rf"\1{HIDDEN}@", url)
    address, mark, query = url.partition("#")[0].partition("?")
    fields = (field.partition("=") for field in query.split("&") if field)
    hidden = (f"{name}={HIDDEN}" if equals else HIDDEN for name, equals, _ in fields)
    return address + mark + "&".join(hidden)


def without_credentials(text: str) -> str:
    """Redact every URL in a command-line argument."""
    return _IN_ARGUMENT.sub(lambda url: redacted(url[0]), text)
