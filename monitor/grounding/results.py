"""What retrieval adds to a RAG trigger."""

from typing import Literal

from pydantic import BaseModel, Field

from monitor.schema.records import Document

Status = Literal["ok", "no_index", "unavailable"]


class Passage(BaseModel):
    source: str = Field(description="The file's name, below the folder that was indexed.")
    section: str = Field(description="The headings above the passage, and in a PDF its page.")
    text: str
    score: float = Field(description="At most 1; the higher, the closer to the query.")

    @property
    def citation(self) -> str:
        return f"{self.source}, {self.section}" if self.section else self.source


class Grounding(BaseModel):
    retrieval: Status
    retrieval_error: str | None = Field(default=None, description="Why nothing could be retrieved.")
    passages: list[Passage] = []
    context: str = Field(default="", description="The passages, numbered and cited, for a prompt.")
    unsupported_figures: list[str] | None = Field(
        default=None, description="The answer's figures that no passage states; null if none was checked."
    )

    @property
    def documents(self) -> list[Document]:
        """Return the passages in the form that `Monitor.check_claims` takes."""
        return [Document(each.text, each.section) for each in self.passages]
