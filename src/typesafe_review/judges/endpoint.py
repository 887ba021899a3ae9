"""Where requests go, and the rules that keep the key safe on the way."""

import ipaddress
import os
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

MAX_RESPONSE_BYTES = 1024 * 1024
_HEADER_SAFE = re.compile(r"[!-~]+")


class Response(NamedTuple):
    """What a transport returns. It stops reading a body soon after `MAX_RESPONSE_BYTES`."""

    status: int
    headers: Mapping[str, str]  # looked up in lower case
    body: bytes


def setting(explicit: str | None, variable: str) -> str | None:
    """An argument, or else an environment variable. Blank counts as unset."""
    return (explicit or "").strip() or os.environ.get(variable, "").strip() or None


class Endpoint:
    """A base URL, with the headers and the proxy to use for it. Raises ValueError if unsafe."""

    def __init__(self, base_url: str, api_key: str | None) -> None:
        self.base_url = base_url.rstrip("/")
        self.url = _parse(self.base_url, "The base URL")
        if "@" in self.url.netloc or self.url.query or self.url.fragment:
            raise ValueError("The base URL must hold no user name, password, query or fragment.")
        loopback = is_loopback(self.url.hostname or "")
        self.headers = {
            "Content-Type": "application/json",
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "User-Agent": "typesafe-review",
        }
        if api_key is not None:
            if not _HEADER_SAFE.fullmatch(api_key):
                raise ValueError("The API key must be printable ASCII with no space in it.")
            if self.url.scheme != "https" and not loopback:
                raise ValueError(
                    f"The API key goes only over HTTPS or to loopback, not to {self.base_url}. "
                    "Use an https:// address, or no key."
                )
            self.headers["Authorization"] = f"Bearer {api_key}"
        self.proxy = None if loopback else _proxy_for(self.url)

    @property
    def proxy_headers(self) -> dict[str, str]:
        """The proxy's own credentials, if its URL has any."""
        if self.proxy is None or self.proxy.username is None:
            return {}
        from base64 import b64encode

        login = unquote(f"{self.proxy.username}:{self.proxy.password or ''}")
        return {"Proxy-Authorization": f"Basic {b64encode(login.encode()).decode()}"}


def _parse(url: str, what: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        known = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        known = False
    if not known or not _HEADER_SAFE.fullmatch(url):
        raise ValueError(f"{what} must look like https://host or http://host:port/path.")
    return parts


def is_loopback(host: str) -> bool:
    """Whether a host name or address is this machine's own."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxy_for(url: SplitResult) -> SplitResult | None:
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass  # slow to import

    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc):
        return None
    return _parse(proxy if "://" in proxy else f"http://{proxy}", "The proxy variable")
