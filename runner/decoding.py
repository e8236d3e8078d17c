"""Bytes to text, as editors and spreadsheets save it."""


def decoded(content: bytes) -> str:
    """UTF-8 with or without a byte-order mark, UTF-16 with one, or Windows-1252."""
    if content.isascii():  # Spares the usual file a slow import.
        return content.decode()
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
