"""A server's URL, and the secrets that may be in it."""

import base64
import dataclasses
import ipaddress
import os
import re
import urllib.parse

import httpx

from hybrid_jax.errors import InputError

HIDDEN = "***"
# Any other part of a path may be a key, as it is with some gateways.
_USUAL_PATH_PART = re.compile(r"v\d+(?:beta\d*)?|api|openai|ollama|deployments|inference|engines|")


@dataclasses.dataclass(frozen=True, repr=False)
class Address:
    """A URL taken apart."""

    base: str  # the scheme, host, port and path
    query: tuple[tuple[str, str], ...]
    login: tuple[str, str] | None  # (user, password)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Refuses a bad URL without quoting it, since it may hold a key."""
        try:
            parts = urllib.parse.urlsplit(url.strip())
            # Some consoles show the whole endpoint where we need its start.
            path = parts.path.rstrip("/").removesuffix("/chat/completions")
            base = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
            host = httpx.URL(base).host.encode("idna")
            valid = parts.scheme in ("http", "https") and host and parts.port != 0
        except (ValueError, httpx.InvalidURL):
            valid = False
        if not valid or re.search(r"\s", parts.netloc) or not url.strip().isprintable():
            raise InputError(
                "the server's URL must have the form http://HOST:PORT/PATH, with a port from 1 to "
                "65535 or none; correct --url, OLLAMA_HOST or OPENAI_BASE_URL"
            )
        user, password = (urllib.parse.unquote(p or "") for p in (parts.username, parts.password))
        query = tuple(urllib.parse.parse_qsl(parts.query, keep_blank_values=True))
        return cls(base, query, (user, password) if user or password else None)

    @property
    def location(self) -> str:
        """The host, port, path and query. It may hold a key, so it is only ever hashed."""
        url = httpx.URL(self.base)
        query = f"?{urllib.parse.urlencode(self.query)}" if self.query else ""
        return f"{url.netloc.decode()}{url.path.rstrip('/')}/{query}"

    @property
    def public(self) -> str:
        """The host and port, and those parts of the path that cannot be a key."""
        host, *path = self.location.partition("?")[0].split("/")
        return "/".join([host, *(p if _USUAL_PATH_PART.fullmatch(p) else HIDDEN for p in path)])

    @property
    def possible_secrets(self) -> list[str]:
        path = httpx.URL(self.base).path.split("/")
        values = [value for name, value in self.query if name != "api-version"]
        unusual = [part for part in path if not _USUAL_PATH_PART.fullmatch(part)]
        token = [base64.b64encode(":".join(self.login).encode()).decode()] if self.login else []
        return [*unusual, *values, *(self.login or ()), *token]


def is_this_machine(host: str) -> bool:
    """Whether a host is loopback, or `0.0.0.0`, which is how servers often print their address."""
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return bool(re.fullmatch(r"(?:.+\.)?localhost\.?|127(?:\.\d+)+", host))
    return address.is_loopback or address.is_unspecified


def key_from(variable: str) -> str:
    """The API key in an environment variable, or "" if there is none."""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has; set it again")
    return key


class Secrets:
    """Takes keys out of what a server sends back."""

    def __init__(self, key: str, address: Address) -> None:
        secrets = {key, *address.possible_secrets} - {""}
        secrets |= {urllib.parse.quote(secret, safe=safe) for secret in secrets for safe in "/ "}
        self._all = sorted(secrets, key=len, reverse=True)

    def out_of_reply(self, text: str) -> str:
        """Spares placeholder keys such as "none" and "key", which an answer may well say."""
        for secret in self._all:
            if not re.fullmatch(r"[A-Za-z]{,11}|.{,5}", secret):
                text = text.replace(secret, HIDDEN)
        return text

    def out_of_error(self, text: str) -> str:
        """Also hides short secrets, and words that quote only the start or the end of a key."""
        text = self.out_of_reply(text)
        for secret in self._all:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
        ends = [end for s in self._all if len(s) >= 16 for end in (s[:8], s[-8:])]
        return " ".join(HIDDEN if any(e in word for e in ends) else word for word in text.split())
