"""Telling a credential by its look, to keep it out of job files and so out of the ledger.

An import leaves out what is likely to be one, and says so. A job is refused only for a sure sign.
"""

import re

# A value that is written out, unlike a variable, a substitution, a path or an ARN.
_LITERAL = r"(?![$`/~]|arn:)"
_VALUE = rf"""(?:"{_LITERAL}[^"]+"|'{_LITERAL}[^']+'|{_LITERAL}[^\s"'&;|\\]+)"""
# In a job, a brace may open a placeholder. In what is imported, it is part of the value.
_NO_BRACE = r"""(?!["']?\{)"""
# Unlike the name of a secret, or a page's token, it has a long run of letters with digits in it.
_RANDOM = r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20,}"
_WORD = r"(?:password|passwd|passphrase|secret|token|(?:api|access|secret)[-_]?key|_pwd|[-_]pass)"
# In each, the one group is the credential.
_SURE = (
    rf"(?:password|passwd|passphrase|_pwd)=(?!(?:true|false|yes|no|[01])\b){_NO_BRACE}({_VALUE})",
    rf"""{_WORD}=["']?([\w-]{{0,20}}{_RANDOM})""",
    rf"authorization: *(?:bearer|basic|token) +{_NO_BRACE}({_VALUE})",
    rf"://[^\s/:@]*:{_NO_BRACE}{_LITERAL}([^\s/]+)@",
    r"(?:hooks\.slack\.com/services/|discord\.com/api/webhooks/|/bot/v2/hook/)([\w/-]+)",
    r"(?:/webhook/send\?key=|api\.telegram\.org/bot)([\w:-]+)",
    r"(?-i:\b(AKIA[A-Z0-9]{16}|(?:gh[pos]_|github_pat_|xox[bap]-|sk_live_)[\w-]{16,}))",
)
_LIKELY = (
    rf"{_WORD}=({_VALUE})",
    rf"--(?:password|token|api-key) +(?![-<>])({_VALUE})",
    rf'{_WORD}\\?" *: *\\?"{_LITERAL}([^"\\]+)',
    rf"(?:authorization: *(?:bearer|basic|token)|-(?:api-?key|token):) *({_VALUE})",
    rf"://[^\s/:@]*:{_LITERAL}([^\s/]+)@",
    rf"\bcurl\b.{{0,500}}? (?-i:-u ?|--user )[^\s:]+:({_VALUE})",
    rf"\b(?:mysql|mariadb|sshpass)[^;|&]{{0,500}}? (?-i:-p)({_VALUE})",
    rf"\bsshpass +-p +({_VALUE})",
    *_SURE,
)
_VARIABLE = (
    r"(.*(PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|APIKEY|_PWD|_KEY_BASE)"
    r"|(.*_)?(PASS|PW|KEY|AUTH|CREDENTIALS?|WEBHOOK(_URL)?))(_?[0-9]+)?"
)


def surely_holds_credential(text: str) -> bool:
    return any(re.search(shape, text, re.IGNORECASE) for shape in _SURE)


def holds_credential(text: str) -> bool:
    return any(re.search(shape, text, re.IGNORECASE) for shape in _LIKELY)


def is_credential(name: str, value: str) -> bool:
    """Whether a variable holds one. SSH_KEY=/home/me/key only says where one is."""
    is_named = re.fullmatch(_VARIABLE, name, re.IGNORECASE)
    return bool(is_named and not re.fullmatch(r"|[~.]?/[\w./-]*", value)) or holds_credential(value)


def tells_credential(prose: str) -> bool:
    return holds_credential(prose) or bool(re.search(rf"(?i)({_WORD}|密码) ?([:：]|is )", prose))


def mask(text: str) -> str:
    def hide(match: re.Match[str]) -> str:
        start, end = match.span(1)
        return f"{match.string[match.start() : start]}***{match.string[end : match.end()]}"

    for shape in _LIKELY:
        text = re.sub(shape, hide, text, flags=re.IGNORECASE)
    return text
