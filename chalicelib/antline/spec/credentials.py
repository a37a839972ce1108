"""Telling a credential by its look, to keep it out of job files and so out of the ledger."""

import re

# Names of variables. SORT_KEY and AUTH may well hold plain words.
_SURELY = r".*(PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|(API|ACCESS|SECRET)_?KEY|_PWD|_KEY_BASE)"
_PERHAPS = r"(.*_)?(PASS|PW|KEY|AUTH|CREDENTIALS?|WEBHOOK(_URL)?)"
# A value that is written out, unlike a variable, a placeholder, a substitution, a path or an ARN.
_LITERAL = r"(?![$`/~{]|arn:)"
_VALUE = rf"""(?:"{_LITERAL}[^"]+"|'{_LITERAL}[^']+'|{_LITERAL}[^\s"'&;|\\]+)"""
_WORD = r"(?:password|passwd|passphrase|secret|token|(?:api|access|secret)[-_]?key|_pwd|[-_]pass)"
# In each, the one group is the credential.
_SHAPES = [
    f"(?i){shape}"
    for shape in (
        rf"{_WORD}=({_VALUE})",
        rf"--(?:password|token|api-key) +(?![-<>])({_VALUE})",
        rf'{_WORD}\\?" *: *\\?"{_LITERAL}([^"\\]+)',
        rf"(?:authorization: *(?:bearer|basic|token)|-(?:api-?key|token):) *({_VALUE})",
        rf"://[^\s/:@]*:{_LITERAL}([^\s/]+)@",
        rf"\bcurl\b.{{0,500}}? (?-i:-u ?|--user )[^\s:]+:({_VALUE})",
        rf"\b(?:mysql|mariadb|sshpass)[^;|&]{{0,500}}? (?-i:-p)({_VALUE})",
        rf"\bsshpass +-p +({_VALUE})",
        r"(?:hooks\.slack\.com/services/|discord\.com/api/webhooks/|/bot/v2/hook/)([\w/-]+)",
        r"(?:/webhook/send\?key=|api\.telegram\.org/bot)([\w:-]+)",
        r"(?-i:\b(AKIA[A-Z0-9]{16}|(?:gh[pos]_|github_pat_|xox[bap]-|sk_live_)[\w-]{16,}))",
    )
]


def is_credential(name: str, value: str, *, surely: bool = False) -> bool:
    """Whether a variable holds one. SSH_KEY=/home/me/key only says where one is."""
    names = _SURELY if surely else f"{_SURELY}|{_PERHAPS}"
    is_named = re.fullmatch(rf"(?i)({names})(_?[0-9]+)?", name)
    return bool(is_named and not re.fullmatch(r"|[~.]?/[\w./-]*", value)) or holds_credential(value)


def holds_credential(text: str) -> bool:
    return any(re.search(shape, text) for shape in _SHAPES)


def tells_credential(prose: str) -> bool:
    return holds_credential(prose) or bool(re.search(rf"(?i)({_WORD}|密码) ?([:：]|is )", prose))


def mask(text: str) -> str:
    def hide(match: re.Match[str]) -> str:
        start, end = match.span(1)
        return f"{match.string[match.start() : start]}***{match.string[end : match.end()]}"

    for shape in _SHAPES:
        text = re.sub(shape, hide, text)
    return text
