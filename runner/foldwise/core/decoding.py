"""Decode text files in the encodings that editors and spreadsheets use."""

from foldwise.core.library_logs import only_errors_from


def decoded(content: bytes) -> str:
    """Decode a file's bytes, detecting the encoding."""
    return text_and_encoding(content)[0]


def text_and_encoding(content: bytes) -> tuple[str, str]:
    """Return the text and its encoding: UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    # Its warning about replaced characters does not name the file, so it would only confuse.
    with only_errors_from("bs4.dammit"):
        found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    return found.unicode_markup or "", found.original_encoding or "utf-8"
