"""`solitaire dataset`."""


def command() -> None:
    raise NotImplementedError
