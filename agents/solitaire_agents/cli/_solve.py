"""`solitaire solve`."""


def command() -> None:
    raise NotImplementedError
