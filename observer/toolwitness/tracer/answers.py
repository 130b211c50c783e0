"""What the script in a server may say. The server can say it too, so all of it is bounded."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from toolwitness_policies.inside import Deed, SiteKind

MAX_BYTES = 1 << 20

Number = Annotated[int, Field(ge=0, le=1 << 31)]
Four = tuple[Number, Number, Number, Number]
Text = Annotated[str, StringConstraints(max_length=1000)]
Word = Annotated[str, StringConstraints(max_length=200)]
Frame = Annotated[str, StringConstraints(max_length=330, pattern=r"^.+:\d{1,9}:\d{1,9}$")]


class FileRun(BaseModel):
    name: Annotated[str, StringConstraints(min_length=1, max_length=300)]
    path: Text
    spans: tuple[Four, ...] = ()
    """From Python: the line and column at which each instruction that ran starts, and ends."""
    ranges: tuple[Four, ...] = ()
    """From Node: two offsets, whether the code between ran, and where its function starts."""
    length: Number | None = None
    """From Node: that of the text that ran."""


class SiteSeen(BaseModel):
    kind: SiteKind
    subject: Text
    deed: Deed | None = None
    stack: tuple[Frame, ...] = Field(max_length=8)


class FieldMissed(BaseModel):
    path: tuple[Word | Number, ...] = Field(max_length=16)
    type: Literal["", "object", "array", "string", "integer", "number", "boolean", "map"] = ""
    found: bool = False
    reply: tuple[Number, Number] = (0, 0)


class Answer(BaseModel):
    files: tuple[FileRun, ...] = Field(default=(), max_length=500)
    marks: tuple[Number, ...] = ()
    """From Node, in place of files: the numbers of the marks that were passed."""
    loaded: tuple[FileRun, ...] = Field(default=(), max_length=501)
    """From Node, when it is switched on: the own files that it has loaded."""
    sites: tuple[SiteSeen, ...] = Field(default=(), max_length=200)
    wanted: tuple[FieldMissed, ...] = Field(default=(), max_length=100)
    hurried: bool = False
    sleeps: tuple[Word, ...] = Field(default=(), max_length=16)
    """The lines whose sleep a call has now sat through."""
    from_the_start: bool = False
    """The files are what ran before the script was switched on."""
