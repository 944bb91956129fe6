"""What the `openai` and `ollama` packages send their requests through.

It bounds the time and size of a reply, keeps local traffic away from proxies, and turns every
failure into one of our errors, with no secret or control character in its message.
"""

import concurrent.futures
import contextlib
import email.utils
import json
import threading
import time
from collections.abc import Callable
from typing import Any

import httpx

from hybrid_jax.errors import InputError, LLMError, one_line
from hybrid_jax.language.addresses import Secrets, is_this_machine
from hybrid_jax.language.llm import BusyError

MAX_BODY_BYTES = 64 * 2**20  # 30,000 tokens of reasoning, each with its 20 alternatives
MAX_ERROR_BYTES = 2**16


class RefusedError(LLMError):
    """The server will not take this request, but may take it with other parameters."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason  # in the server's own words


def in_background[T](call: Callable[[], T]) -> concurrent.futures.Future[T]:
    """Starts `call` in a thread that the program does not wait for when it ends."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return body.decode(errors="replace")


def _message_in(content: Any) -> str:
    """The explanation in an error's body. Each kind of server nests it differently."""
    content = content[0] if isinstance(content, list) and content else content
    content = (content.get("error") or content) if isinstance(content, dict) else content
    if isinstance(content, dict) and isinstance(content.get("message"), str):
        details = (content.get(name) for name in ("param", "code", "type"))
        named = next((f" ({d})" for d in details if d and isinstance(d, str)), "")
        return content["message"] + named
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _seconds_to_wait(retry_after: str) -> float | None:
    with contextlib.suppress(ValueError):
        return float(retry_after)
    with contextlib.suppress(ValueError, OverflowError):
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None


class Transport(httpx.BaseTransport):
    """Gives a successful response with a JSON body, or raises `BusyError` or `LLMError`."""

    def __init__(self, timeout: float, secrets: Secrets, key_variable: str, remedy: str) -> None:
        self.timeout, self.secrets = timeout, secrets
        self.key_variable, self.remedy = key_variable, remedy  # for messages
        self._clients: dict[bool, httpx.Client] = {}

    def quote(self, text: str) -> str:
        """A server's words, made fit for a message."""
        return one_line(self.secrets.out_of_error(text[:MAX_ERROR_BYTES]), 400)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        server = request.url.netloc.decode()
        try:
            # httpx limits only the gaps in a reply, so one that drips would never time out.
            response = in_background(lambda: self._exchange(request)).result(self.timeout)
        except (TimeoutError, httpx.TimeoutException):
            raise BusyError(
                f"{server} timed out after {self.timeout:g} s; raise --timeout"
            ) from None
        except (httpx.ConnectError, httpx.ProxyError) as error:
            cause = self.quote(str(error))
            raise LLMError(f"no server answers at {server} ({cause}); {self.remedy}") from None
        except httpx.HTTPError as error:
            raise BusyError(f"the connection to {server} broke ({type(error).__name__})") from None
        if not response.has_redirect_location:
            self._raise_if_failed(response, server)
        return response

    def _client_for(self, host: str) -> httpx.Client:
        is_local = is_this_machine(host)
        if is_local not in self._clients:
            try:
                # httpx follows the proxy variables only if it is given no transport.
                direct = httpx.HTTPTransport() if is_local else None
                self._clients[is_local] = httpx.Client(transport=direct)
            except (ValueError, ImportError, httpx.InvalidURL):
                raise unusable_environment() from None
        return self._clients[is_local]

    def _exchange(self, request: httpx.Request) -> httpx.Response:
        deadline, body = time.monotonic() + self.timeout, bytearray()
        response = self._client_for(request.url.host).send(request, stream=True)
        with contextlib.closing(response):
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > MAX_BODY_BYTES:
                    raise LLMError(f"the server sent over {MAX_BODY_BYTES >> 20} MB; check --url")
        kept = ("content-type", "location", "retry-after")
        headers = [(k, v) for k, v in response.headers.raw if k.decode().lower() in kept]
        return httpx.Response(response.status_code, headers=headers, content=bytes(body))

    def _raise_if_failed(self, response: httpx.Response, server: str) -> None:
        status, start = response.status_code, response.content[:MAX_ERROR_BYTES]
        content = _parsed(start)
        if response.is_success and not (isinstance(content, dict) and content.get("error")):
            if start.lstrip().startswith(b"{"):
                return
            raise LLMError(
                f"{server} did not answer as an LLM server does; check --url. "
                f"It sent: {self.quote(start.decode(errors='replace'))}"
            )
        if status == 401:  # its text is left out, since it often quotes the key
            raise LLMError(f"{server} answered 401; check {self.key_variable}")
        reason = _message_in(content)
        message = f"{server} answered {status}: {self.quote(reason)}"
        if status == 402 or b"insufficient_quota" in start:  # a 429 that no wait will mend
            raise LLMError(f"{message}; add credit to the account, or use another model")
        if response.is_success or status in (408, 409, 429) or (status >= 500 and status != 501):
            raise BusyError(message, _seconds_to_wait(response.headers.get("retry-after", "")))
        remedy = {403: f"; check {self.key_variable}", 404: "; check --url and --llm"}
        raise RefusedError(message + remedy.get(status, ""), reason)


def unusable_environment() -> InputError:
    return InputError(
        "OLLAMA_HOST or a proxy variable (HTTP_PROXY, HTTPS_PROXY, ALL_PROXY) holds a URL that "
        "cannot be used; correct or unset it. A SOCKS proxy needs `pip install httpx[socks]`"
    )
