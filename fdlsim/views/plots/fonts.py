"""Fonts for names in any script. A character that no installed font has is spelt as its code, never drawn as a box."""

import dataclasses
import warnings
from collections.abc import Iterator
from functools import cache

import matplotlib as mpl
from matplotlib import font_manager, ft2font

# These are tried first, since they suit simplified Chinese. Any other font that has the characters will do.
_PREFERRED = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei"),
    *("SimHei", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Heiti TC", "Arial Unicode MS"),
)
_WEIGHTS = (400, 700)  # normal and bold
_REMEDY = (
    "No installed font has some characters of these names, so pictures show their codes, such as \\u6263. "
    "For Chinese, install Noto Sans CJK (on Debian or Ubuntu: apt install fonts-noto-cjk) and start Python again."
)


def families(text: str) -> list[str]:
    """Return the font families that draw a text: matplotlib's own choice, and then those that fill its gaps.

    A Chinese font that is at hand is always among them, for the words that a user puts there later.
    """
    found = [_family_with(character) for character in _beyond_the_usual_font(text)]
    fallbacks = dict.fromkeys([*_preferred_at_hand(), *filter(None, found)])
    return [*mpl.rcParams["font.family"], *fallbacks]


def drawable(text: str) -> str:
    """Return the text with a code for each character that no font has. The first time, say how to mend that."""
    missing = [character for character in _beyond_the_usual_font(text) if _family_with(character) is None]
    if missing:
        _give_the_remedy()
    return text.translate({ord(character): ascii(character)[1:-1] for character in missing})


@cache
def _give_the_remedy() -> None:
    warnings.warn_explicit(_REMEDY, UserWarning, "fdlsim", 0)  # with no line of source, which would not help


def _beyond_the_usual_font(text: str) -> list[str]:
    if text.isascii():
        return []
    usual = _characters_in(font_manager.findfont(font_manager.FontProperties()))
    return [character for character in dict.fromkeys(text) if not character.isascii() and ord(character) not in usual]


@cache
def _preferred_at_hand() -> list[str]:
    fonts = (font for font in _known_fonts() if font.name in _PREFERRED and _characters_in(font.fname))
    first = next(fonts, None)
    return [] if first is None else [_adopted(first)]


@cache
def _family_with(character: str) -> str | None:
    return next((_adopted(font) for font in _all_fonts() if ord(character) in _characters_in(font.fname)), None)


def _all_fonts() -> Iterator[font_manager.FontEntry]:
    yield from _known_fonts()
    _add_new_fonts()
    yield from _known_fonts()


def _known_fonts() -> list[font_manager.FontEntry]:
    """Return the fonts that matplotlib knows of, the most suitable first."""

    def rank(font: font_manager.FontEntry) -> tuple[object, ...]:
        preference = _PREFERRED.index(font.name) if font.name in _PREFERRED else len(_PREFERRED)
        return preference, font.style != "normal", abs(_weight(font) - 400), "Sans" not in font.name, font.name

    # A font of last resort claims every character, and draws each as a box.
    real = (font for font in font_manager.fontManager.ttflist if "LastResort" not in font.name.replace(" ", ""))
    return sorted(real, key=rank)


@cache
def _add_new_fonts() -> None:
    """matplotlib lists the system's fonts once, and never sees those that are installed afterwards."""
    known = {font.fname for font in font_manager.fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):
        try:
            font_manager.fontManager.addfont(path)
        except (OSError, RuntimeError, ValueError):  # it cannot use every font, such as one of coloured bitmaps
            continue


@cache
def _characters_in(path: str) -> frozenset[int]:
    try:
        return frozenset(ft2font.FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # it was removed or damaged since matplotlib listed it
        return frozenset()


def _adopted(font: font_manager.FontEntry) -> str:
    """Return a font's family. It stands in for any weight that the family lacks, of which matplotlib would complain."""
    fonts = font_manager.fontManager.ttflist
    weights = {_weight(each) for each in fonts if each.name == font.name}
    fonts.extend(dataclasses.replace(font, weight=weight) for weight in _WEIGHTS if weight not in weights)
    return font.name


def _weight(font: font_manager.FontEntry) -> int:
    return font_manager.weight_dict[font.weight] if isinstance(font.weight, str) else font.weight
