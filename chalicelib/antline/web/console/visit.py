"""One request to the console: what it carries, who made it, and the ways to answer it."""

import re
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlencode

from aws_lambda_powertools.event_handler import Response

from antline.errors import Invalid
from antline.operations import apps
from antline.operations.scope import Scope
from antline.spec.settings import Settings
from antline.text import storable
from antline.web.console import assets, sessions
from antline.web.console.sessions import Session
from antline.web.replies import Rejected
from antline.web.site import Api, Site

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
HTML = "text/html; charset=utf-8"
MAX_FIELDS = 1_000
MAX_VALUE = 1_000
"""Characters of one value in an address."""
MOST_CHOICES = 200


class Visit:
    def __init__(self, api: Api, site: Site) -> None:
        self.api, self.site = api, site
        self.event = api.current_event
        self.is_post = self.event.http_method == "POST"
        self.status = 200
        self.trouble: str | None = None
        """Why the form that was posted did nothing."""
        self.shown_once: Any = None
        self._query = self.event.query_string_parameters or {}

    def query(self, name: str) -> str:
        return (self._query.get(name) or "")[:MAX_VALUE].strip()

    def field(self, name: str) -> str:
        return next(iter(self.fields(name)), "")

    def fields(self, name: str) -> list[str]:
        return self._form.get(name, [])

    def header(self, name: str) -> str:
        return self.event.headers.get(name) or ""

    @cached_property
    def session(self) -> Session | None:
        pairs = (each.strip().partition("=") for each in self.header("cookie").split(";"))
        cookie = next((value for name, _, value in pairs if name == self._cookie_name), "")
        return sessions.resume(self.site, cookie)

    @cached_property
    def scope(self) -> Scope:
        assert self.session
        return self.session.scope(self.site)

    @property
    def settings(self) -> Settings:
        return self.site.sender.settings

    def require_seal(self) -> Session:
        if self.session is None or not self.session.is_sealed(self.field("seal")):
            fix = "Nothing was changed. Open the page again, and repeat it."
            raise Rejected(403, f"This form is from another session or app. {fix}")
        return self.session

    def url(self, /, *parts: str, **query: object) -> str:
        """Relative, so that it holds behind any prefix, such as API Gateway's stage."""
        path = "/".join(quote(part) for part in parts if part)
        given = urlencode({k: v for k, v in query.items() if v}, safe=":", errors="replace")
        return f"{self._root}{path}{'?' if given else ''}{given}"

    def here(self, /, **changes: object) -> str:
        query = {**self._query, "said": None, **changes}
        path, given = self.url(*self.parts), self.url(**query).removeprefix(self._root)
        return path + given

    @cached_property
    def parts(self) -> list[str]:
        return [part for part in unquote(self.event.path).split("/") if part]

    def page(self, template: str, **values: object) -> Response[str]:
        session = self.session
        assert session
        names = islice(apps.names(self.site.ledger), MOST_CHOICES) if session.is_admin else ()
        return self.render(
            template,
            session=session,
            seal=session.seal(),
            said=session.verify("notice", self.query("said")),
            choices=sorted({*names, self.site.app, session.app}) if session.is_admin else [],
            section={"": "overview", "new": "jobs"}.get(first := "".join(self.parts[:1]), first),
            now=self.site.ledger.clock.now(),
            home_zone=self.settings.zone.key,
            **values,
        )

    def render(self, template: str, **values: object) -> Response[str]:
        text = (
            assets.templates()
            .get_template(f"{template}.html")
            .render(
                url=self.url,
                here=self.here,
                query=self.query,
                posted=self.field if self.trouble else lambda _: "",
                trouble=self.trouble,
                **values,
            )
        )
        return self.reply(self.status, storable(text))

    def redirect(self, url: str) -> Response[str]:
        response = self.reply(303, "")
        response.headers["Location"] = url
        return response

    def remember(self, session: Session | None, url: str) -> Response[str]:
        """With no Path, a cookie gets that of the route which set it: the console's own root."""
        left = (session.expires - self.site.ledger.clock.now()) // 1000 if session else 0
        secure = "; Secure" if self.header("x-forwarded-proto") == "https" else ""
        response = self.redirect(url)
        response.headers["Set-Cookie"] = (
            f"{self._cookie_name}={session.cookie() if session else ''}; "
            f"Max-Age={left}; HttpOnly; SameSite=Lax{secure}"
        )
        return response

    def reply(
        self, status: int, body: str, kind: str = HTML, cache: str = "no-store"
    ) -> Response[str]:
        return Response(status, kind, body, {**HEADERS, "Cache-Control": cache})

    @cached_property
    def _form(self) -> dict[str, list[str]]:
        body = self.api.body().decode(errors="replace") if self.is_post else ""
        try:
            return parse_qs(body, keep_blank_values=True, max_num_fields=MAX_FIELDS)
        except ValueError:
            raise Invalid(f"The form has over {MAX_FIELDS:,} fields. Select fewer.") from None

    @cached_property
    def _root(self) -> str:
        asked = (self.event.get("requestContext") or {}).get("path") or "/"
        if self.event.path == "/" and not asked.endswith("/"):
            return f"./{quote(asked.rpartition('/')[2])}/"  # The stage with no slash, as in /api.
        return "../" * (self.event.path.count("/") - 1) or "./"

    @property
    def _cookie_name(self) -> str:
        """Browsers share cookies between ports, and two projects may be up on one laptop."""
        port = re.search(r":(\d{1,5})$", self.header("host"))
        return f"antline-{port[1]}" if port else "antline"
