"""Expression text to closures: the parser, the compiler, operators and built-in functions."""
