"""Web addresses, and how they are shown."""

import re

HIDDEN = "***"
_IN_ARGUMENT = re.compile(r"""\w+://(?:(?!,['"]?\w+://|['"](?:[,\]}]|$)).)+""")
"""It ends at a closing quote or the next address. Any other quote may be part of a password."""


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def redacted(url: str) -> str:
    """The address without its user, password, query values and fragment. A path is unchanged."""
    if not is_url(url):
        return url
    # An unescaped # or ? in a password would otherwise pass for the end of the host.
    # So would a slash, which shows as a colon with no port number after it.
    url = re.sub(r"^(\w+://)(?:[^/]*|[^/:\[]*:(?!\d*/)[^@]*)@", rf"\1{HIDDEN}@", url)
    address, mark, query = url.partition("#")[0].partition("?")
    fields = (field.partition("=") for field in query.split("&") if field)
    hidden = (f"{name}={HIDDEN}" if equals else HIDDEN for name, equals, _ in fields)
    return address + mark + "&".join(hidden)


def without_credentials(text: str) -> str:
    """An argument, with each URL in it redacted."""
    return _IN_ARGUMENT.sub(lambda url: redacted(url[0]), text)
