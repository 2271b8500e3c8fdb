"""`solitaire show`."""


def command() -> None:
    raise NotImplementedError
