"""Cuts a text into words, in any script. An emoji is a word too."""

import unicodedata
from itertools import pairwise

import regex

# These scripts put no spaces between words, so their characters and pairs of them stand in.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_\u200c]--{UNSPACED}--\ufe0f]"  # a vowel sign is a mark
TOKEN = regex.compile(
    rf"(?V1)({UNSPACED}+)|({LETTER}{{2,}}|[\p{{Hangul}}\p{{Extended_Pictographic}}])"
)
CHARACTER = regex.compile(r"\X")  # with its marks


def words_of(text: str) -> list[str]:
    """List a text's words in lower case, without those of a single letter."""
    words = []
    for unspaced, word in TOKEN.findall(unicodedata.normalize("NFKC", text).lower()):
        if word:
            words.append(word)
        else:
            characters = CHARACTER.findall(unspaced)
            words += characters
            words += map("".join, pairwise(characters))
    return words
