"""`solitaire replay`."""


def command() -> None:
    raise NotImplementedError
