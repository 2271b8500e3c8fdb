"""`solitaire play`."""


def command() -> None:
    raise NotImplementedError
