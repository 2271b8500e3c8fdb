"""`solitaire bench`."""


def command() -> None:
    raise NotImplementedError
