"""Chinese names in pictures, on a machine whose fonts these tests choose."""

import io
import warnings

import pytest
from building import flow, task
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from views.sketches import scenario

import fdlsim as fs
from fdlsim.views.diagrams import graphviz
from fdlsim.views.plots import fonts

CHARGE = scenario(flow(task("扣款")), {"扣款": 1})


def forget_fonts():
    for each in vars(fonts).values():
        getattr(each, "cache_clear", lambda: None)()


@pytest.fixture
def system_fonts(monkeypatch):
    """matplotlib has listed only the fonts that come with it. Paths added here are those installed since."""
    own = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    paths = []
    monkeypatch.delenv("MPL_IGNORE_SYSTEM_FONTS", raising=False)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    forget_fonts()
    yield paths
    forget_fonts()


def make_font(path, family, characters):
    """Write a font that draws each character as a triangle, and comes only in a light weight."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": family, "styleName": "Light"})
    font.setupOS2(usWeightClass=300)
    font.setupPost()
    font.save(path)
    return str(path)


def test_any_font_with_the_characters_is_used_though_matplotlib_has_not_listed_it(system_fonts, tmp_path, ax, caplog):
    (tmp_path / "damaged.ttf").write_text("no font")
    system_fonts += [
        str(tmp_path / "damaged.ttf"),
        make_font(tmp_path / "a.ttf", "Has One", "扣"),
        make_font(tmp_path / "b.ttf", "Has The Other", "款"),
    ]
    with warnings.catch_warnings(action="error"):
        fs.plot.timeline(fs.run(CHARGE), ax=ax).figure.savefig(io.BytesIO(), dpi=30)
    (name,) = ax.get_yticklabels()
    assert (name.get_text(), name.get_fontfamily()[-2:]) == ("扣款", ["Has One", "Has The Other"])
    assert not caplog.records


def test_a_title_that_the_user_adds_later_has_the_chinese_font_too(system_fonts, tmp_path, ax):
    font_manager.fontManager.addfont(make_font(tmp_path / "a.ttf", "SimHei", "扣款订单"))
    fs.plot.timeline(fs.run(CHARGE), ax=ax).set(title="订单", xlabel="订单")
    with warnings.catch_warnings(action="error"):
        ax.figure.savefig(io.BytesIO(), dpi=30)


def test_with_no_font_pictures_spell_the_codes_and_one_message_gives_the_remedy(system_fonts, ax, monkeypatch):
    monkeypatch.setattr(graphviz, "render", lambda dot, *_, **__: dot.encode())
    with warnings.catch_warnings(record=True, action="always") as said:
        fs.plot.timeline(fs.run(CHARGE), ax=ax).figure.savefig(io.BytesIO(), dpi=30)
        painted = fs.diagram(CHARGE).png.decode()
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\u6263\u6b3e"]
    assert r"\u6263\u6b3e" in painted
    assert ["install Noto Sans CJK" in str(each.message) for each in said] == [True]


def test_an_svg_keeps_the_names_since_its_reader_may_have_the_font(system_fonts):
    with warnings.catch_warnings(action="error"):
        assert "扣款" in fs.diagram(CHARGE).svg
