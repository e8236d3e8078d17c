"""Bytes to text, as editors and spreadsheets save it."""

import logging


def decoded(content: bytes) -> str:
    return text_and_encoding(content)[0]


def text_and_encoding(content: bytes) -> tuple[str, str]:
    """UTF-8 with or without a byte-order mark, UTF-16 with one, or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    # It would log that it replaced a character, with no word of the file. Callers see the text.
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    return found.unicode_markup or "", found.original_encoding or "utf-8"
