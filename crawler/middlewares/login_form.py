"""Finds the sign-in form of a page, and fills it as a browser does."""

import re
from typing import Any, NamedTuple

from scrapy import FormRequest
from scrapy.http import HtmlResponse, Response

from crawler.config.credentials import Login
from index_store import urls

_USER_FIELD = re.compile(r"(?i)user|log|mail|account|ident|uid|^name$")
_OTHER_FORM = re.compile(r"(?i)regist|sign[-_]?up|create|reset|forgot")
_SECOND_FACTOR_FIELD = re.compile(
    r"(?i)(?<![a-z])t?otp|oath|2fa|mfa|one[-_]?time|two[-_]?factor|(?:verif\w*|auth(?:ent\w*)?|sms)code"
)
# A browser submits these, which lxml's form_values() omits.
_EMPTY_INPUT_NAMES = (
    ".//input[not(@value or @disabled)]"
    "[not(@type) or @type='text' or @type='hidden' or @type='email']/@name"
)
_HIDDEN_STYLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")

type Element = Any
"""An element of lxml.html."""


class LoginForm(NamedTuple):
    page: HtmlResponse
    element: Element
    user_field: str | None
    password_field: str

    @property
    def field_names(self) -> tuple[str | None, str]:
        return self.user_field, self.password_field

    def build_request(self, login: Login) -> FormRequest | None:
        """None if only a script can submit the form. A GET would put the password in a URL."""
        button = _find_submit_button(self.element)
        action = button.get("formaction") or self.element.get("action") or self.page.url
        url = urls.resolve_url(action.strip(), self.page.base_url)
        method = button.get("formmethod") or self.element.method
        if not url or not url.startswith("http") or method.upper() != "POST":
            return None
        values = {button["name"]: button.get("value", "")} if button.get("name") else {}
        values |= {self.user_field: login.user} if self.user_field else {}
        values |= {self.password_field: login.password} | login.fields
        defaults = self.element.form_values()
        defaults += [(name, "") for name in self.element.xpath(_EMPTY_INPUT_NAMES)]
        fields = [*(pair for pair in defaults if pair[0] not in values), *values.items()]
        # Servers compare these headers with their own origin, against cross-site requests.
        headers = {"Referer": self.page.url, "Origin": urls.get_origin(self.page.url)}
        try:
            return FormRequest(url, formdata=fields, headers=headers, encoding=self.page.encoding)
        except UnicodeEncodeError:
            return FormRequest(url, formdata=fields, headers=headers)


def find_login_form(response: Response) -> LoginForm | None:
    """Of the forms with a password input, the one least like a form for a new account."""
    if not isinstance(response, HtmlResponse):
        return None
    candidates = []
    for form in _list_forms(response):
        inputs = _list_visible_inputs(form)
        passwords = [each for each in inputs if each.type == "password"]
        if not passwords:
            continue
        user_field = _find_user_field(inputs[: inputs.index(passwords[0])] or inputs)
        description = " ".join(form.get(name, "") for name in ("id", "name", "class"))
        rank = (
            len(passwords),
            passwords[0].get("autocomplete") == "new-password",
            bool(_OTHER_FORM.search(f"{description} {form.get('action', '').partition('?')[0]}")),
            user_field is None,
        )
        candidates.append((rank, LoginForm(response, form, user_field, passwords[0].name)))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def asks_for_second_factor(response: Response) -> bool:
    return any(
        _SECOND_FACTOR_FIELD.search(f"{each.name.replace('_code', 'code')} {_get_hints(each)}")
        for form in _list_forms(response)
        for each in _list_visible_inputs(form)
        if each.type in ("text", "number", "tel", "password")
    )


def _list_forms(response: Response) -> list[Element]:
    is_html = isinstance(response, HtmlResponse)
    return [selector.root for selector in response.xpath("//form")] if is_html else []


def _list_visible_inputs(form: Element) -> list[Element]:
    """Without the decoys that a form hides from people, to detect robots."""
    return [
        each
        for each in form.iter("input")
        if each.name
        and not {"disabled", "hidden"}.intersection(each.attrib)
        and not _HIDDEN_STYLE.search(each.get("style", ""))
    ]


def _get_hints(element: Element) -> str:
    return f"{element.get('id', '')} {element.get('autocomplete', '')}"


def _find_user_field(inputs: list[Element]) -> str | None:
    """The likeliest by its attributes, and of equals the nearest to the password."""
    best = max(
        (each for each in reversed(inputs) if each.type in ("text", "email", "tel")),
        key=lambda each: (
            "username" in each.get("autocomplete", ""),
            each.get("tabindex") != "-1",
            each.type == "email" or bool(_USER_FIELD.search(each.name)),
        ),
        default=None,
    )
    return None if best is None else str(best.name)


def _find_submit_button(form: Element) -> dict[str, str]:
    """The attributes of the button that the Enter key activates."""
    for each in form.iter("input", "button"):
        kind = each.get("type", "submit" if each.tag == "button" else "").lower()
        if kind == "submit":
            return dict(each.attrib)
    return {}
