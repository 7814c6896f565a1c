"""Commands that knnexp prints for the user to type."""

import os
import re
import shlex

NEEDS_NO_QUOTES = re.compile(r"[\w./:=+-]+")
SPECIAL_IN_DOUBLE_QUOTES = re.compile(r'[$`"\\!]')


def command(*words: object) -> str:
    """Write a `knnexp` command line, with its words quoted where a shell needs that."""
    quoted_words = [quoted(str(word)) for word in words]
    return " ".join(["knnexp", *quoted_words])


def quoted(word: str) -> str:
    """Quote a word. Double quotes are preferred, as sh, zsh, cmd and PowerShell all take them."""
    if NEEDS_NO_QUOTES.fullmatch(word.replace(os.sep, "/")):
        return word
    if os.name != "nt" and SPECIAL_IN_DOUBLE_QUOTES.search(word):
        return shlex.quote(word)
    return f'"{word}"'
