"""What a user can choose about the document index."""

from pydantic import Field, HttpUrl, SecretStr

from monitor.schema.options import Section

MPNET, MINILM = "sentence-transformers/all-mpnet-base-v2", "sentence-transformers/all-MiniLM-L6-v2"


class IndexSettings(Section):
    url: HttpUrl | None = Field(None, description="A Chroma server; by default the index lies under home.")
    token: SecretStr | None = Field(None, description="Sent to that server as a bearer token.")
    collection: str = Field(
        "documents",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{1,61}[A-Za-z0-9]$",
        description="The index's name in Chroma.",
    )
    embedder: str | None = Field(
        None, description="A sentence-transformers model, by hub name or folder, in place of the default."
    )
    passages: int = Field(5, ge=1, le=50, description="How many passages a trigger carries.")
    min_similarity: float | None = Field(
        None,
        ge=-1,
        le=1,
        description="The least cosine of a passage that is returned, in place of the default.",
    )
    timeout: float = Field(2, gt=0, description="Seconds to wait for a Chroma server.")
    retry_after: float = Field(30, ge=0, description="Seconds for which a failed index is left alone.")

    @property
    def small_embedder(self) -> str:
        """Return the model for features' labels and for the demo, where a small one is enough."""
        return self.embedder or MINILM
