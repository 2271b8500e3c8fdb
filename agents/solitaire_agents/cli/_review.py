"""`solitaire review`."""


def command() -> None:
    raise NotImplementedError
