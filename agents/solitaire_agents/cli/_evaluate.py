"""`solitaire evaluate`."""


def command() -> None:
    raise NotImplementedError
