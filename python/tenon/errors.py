"""What the Python side raises and warns of."""


class UnsupportedError(NotImplementedError):
    """The program is valid, but uses something that Tenon lacks."""


class FallbackWarning(UserWarning):
    """A graph runs in eager PyTorch, since it uses something that Tenon lacks."""
