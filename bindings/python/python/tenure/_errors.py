"""The exceptions. Their fields are plain attributes, so that they can be pickled."""

from __future__ import annotations

from . import _lazy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from ._records import Holder, Requester

    _Cause = Literal[
        "held", "queued", "paused", "attempts", "superseded", "cancelled", "deadlock"
    ]

# The exit code after TERM, as a shell reports that signal.
TERMINATED = 143


class Error(Exception):
    """The base of tenure's exceptions."""

    __module__ = "tenure"


class Held(Error):
    """The claim was refused, or its wait ran out."""

    __module__ = "tenure"

    def __init__(
        self,
        message: str = "the role is held",
        *,
        role: str = "",
        store: str = "",
        cause: _Cause = "held",
        holder: Holder | None = None,
        requester: Requester | None = None,
        frees_in: float | None = None,
    ) -> None:
        super().__init__(message)
        self.role, self.store, self.cause = role, store, cause
        self.holder = holder or _lazy.records.Holder()
        """Who holds the role or, as the cause may be, is next or has ended the wait."""
        self.requester = requester or _lazy.records.Requester()
        self.frees_in = frees_in
        """The seconds until the role is free, if its holder never pulses again."""


class Lost(Error):
    """The tenure is over, for good."""

    __module__ = "tenure"

    def __init__(self, message: str = "the tenure is over", *, role: str = "") -> None:
        super().__init__(message)
        self.role = role


class AlreadyDone(Error):
    """The work that was to run once has succeeded before."""

    __module__ = "tenure"

    def __init__(
        self, message: str = "the key is done", *, role: str = "", key: str = ""
    ) -> None:
        super().__init__(message)
        self.role, self.key = role, key


class Uncommitted(Error):
    """The work was to succeed by a commit, and there was none. It may run again."""

    __module__ = "tenure"


class Unverified(Error):
    """The store is out of reach, or the pulses are late. Trying again may work."""

    __module__ = "tenure"


class Unjudgeable(Error):
    """The role's record is damaged. `tenure repair` replaces it."""

    __module__ = "tenure"


class Denied(Error):
    """A server refused the credentials, or could not be trusted."""

    __module__ = "tenure"


class Unsupported(Error):
    """This kind of store cannot do what was asked."""

    __module__ = "tenure"


class Invalid(Error, ValueError):
    """A name, a duration or another value is wrong."""

    __module__ = "tenure"


class FileError(Error, OSError):
    """A file operation failed."""

    __module__ = "tenure"


_KINDS = {it.__name__.lower(): it for it in Error.__subclasses__()}
_KINDS.update(done=AlreadyDone, io=FileError)
_JOIN_THE_RUN = (
    "That run started this process, so the role is held for it already. Call "
    "tenure.inherited() instead. It needs the TENURE_ variables, which `sudo -E` keeps."
)
_SPELLINGS = {
    "wait": "wait=True",
    "attempts": "attempts=N",
    "with": "`with_roles`",
    "entrypoint": "`entrypoint`",
}


def _in_our_terms(phrase: dict[str, str]) -> str:
    kind, text = phrase["kind"], phrase["text"]
    if kind == "setting":
        return _SPELLINGS.get(text, f"the argument `{text}`")
    return _JOIN_THE_RUN if kind == "join" else text


def from_json(text: str) -> Error | SystemExit:
    """Makes the exception that the native module describes."""
    failure = _lazy.json.loads(text)
    if failure["code"] == "stopped":
        return SystemExit(TERMINATED)
    kind, advice = _KINDS.get(failure["code"], Error), failure.get("advice", ())
    message = failure["message"] + "".join(map(_in_our_terms, advice))
    fields = _lazy.records.fields(failure.get("details") or {})
    if errno := fields.pop("errno", None):
        return FileError(errno, message)
    if kind is Held:
        del fields["message"], fields["error"]
    return kind(message, **fields)
