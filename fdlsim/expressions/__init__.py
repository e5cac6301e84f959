"""Expression text to objects that evaluate it: the parser, the compiler, operators and built-in functions."""

from fdlsim.common.build import choose_build

choose_build(list(__path__))
