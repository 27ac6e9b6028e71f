"""One exception for each exit status of the command."""


class Error(Exception):
    """The base of onnxmill's exceptions."""


class VerificationError(Error):
    """The result failed `verify=True` or `max_error`, and was not saved."""


class UsageError(Error, ValueError):
    """The request is malformed, whatever the model."""


class ModelError(Error):
    """The input is not a usable model, or the request can't be met for it."""


class IoError(Error, OSError):
    """A file or another resource failed."""


class InternalError(Error):
    """A fault in onnxmill."""


def for_status(code: str) -> type[Error]:
    return {
        "ABORTED": VerificationError,
        "INVALID_ARGUMENT": UsageError,
        "FAILED_PRECONDITION": ModelError,
        "UNAVAILABLE": IoError,
    }.get(code, InternalError)
