"""What is needed before asking the Hugging Face Hub."""

LONGEST_TIMEOUT = 86_400


def cap_hub_timeout() -> None:
    """Behind a proxy, HF_HUB_ETAG_TIMEOUT may be set to decades, on which the Hub's HTTP client overflows."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
