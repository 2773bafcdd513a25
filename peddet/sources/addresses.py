"""The addresses of network streams."""

import re

_SECRET_PARAMETER = re.compile(r"(?i)([?&;/_]\w*(?:pass\w*|pwd|pw|token|key|secret|auth\w*|sig\w*)=).*")
_LOGIN = re.compile(r"^([\w+]+:/*).+@")


def is_address(text: str) -> bool:
    # A known scheme counts even with its slashes mistyped, since the rest may hold a password.
    return bool(re.match(r"(?i)[a-z][a-z0-9+]+://|(rtsps?|rtmps?|rtp|https?|udp|tcp|srt):", text))


def without_secrets(address: str) -> str:
    """Safe to print. A password may hold any character, so all after its name and before the last @ goes."""
    parameter = _SECRET_PARAMETER.search(address)
    if parameter and "@" in parameter[0]:  # either could be the password
        return f"{address.partition(':')[0]}://***"
    return _LOGIN.sub(r"\1***@", _SECRET_PARAMETER.sub(r"\1***", address))
