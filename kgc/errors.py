class KgcError(Exception):
    """A fault that the user can mend. Its message names the cause."""


class InputError(KgcError):
    """A file, name or option is not usable."""


class ModelFolderError(KgcError):
    """A model folder cannot be read or written."""


class EndpointError(KgcError):
    """The vLLM endpoint gave no usable answer."""


class WrongModelError(EndpointError):
    """The vLLM endpoint answers, but not with this model's reranker."""
