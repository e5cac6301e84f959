"""fdlsim's own limits on what it reads. CloudFlow's quotas sit beside the rules that they bound."""

FILE_BYTES = 16 * 2**20
NESTING = 250  # levels of mappings and lists; orjson writes no more than 255
VALUES = 1_000_000  # in one document, with aliases expanded
CHARACTERS_A_VALUE = 100  # long text counts as several values, or aliases could multiply it without bound
EXPRESSION_CHARACTERS = 2**16
EXPRESSION_DEPTH = 64
COMPUTED_CHARACTERS = 2**22  # of text that an expression builds
