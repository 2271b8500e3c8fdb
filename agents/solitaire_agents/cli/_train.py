"""`solitaire train`."""


def command() -> None:
    raise NotImplementedError
