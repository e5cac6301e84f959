"""Task lists, workers, attempts, timeouts and the journal, on SimPy."""

from fdlsim.common.build import choose_build

choose_build(list(__path__))
