"""The built-in decider: FDL states on the runtime."""

from fdlsim.common.build import choose_build

choose_build(list(__path__))
