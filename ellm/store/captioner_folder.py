"""The folder of a trained captioner: its description, its weights, and its latest evaluation."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from actors.settings import CaptionKind
from ellm_common.errors import InputError
from ellm_common.files import read_json_object, write_json
from ellm_common.settings import validated

if TYPE_CHECKING:
    from actors.captioners.service import CaptionerSpec

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, EVALUATION = "captioner.json", "weights.safetensors", "evaluation.json"


class Description(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: int = FORMAT_VERSION
    architecture: Literal["compact", "clipcap"]
    frame_size: int = Field(ge=1)
    arguments: dict[CaptionKind, dict[str, Any]]
    threshold: float | None = Field(ge=0, lt=1)
    """The similarity threshold chosen on the validation labels, if it captions transitions."""
    sentence_encoder: str
    """The sentence encoder that the threshold was chosen for."""
    rules: str | None
    """The rule set of the built-in environment that it was trained on, if any."""
    training: dict[str, Any]
    """The options and results of training, kept for the record."""


@dataclass(frozen=True)
class StoredCaptioner:
    path: Path
    description: Description
    weights: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        file = path / DESCRIPTION
        if not file.is_file():
            raise InputError(f"{path} is not a captioner's folder: it has no {DESCRIPTION}")
        data = read_json_object(file, FORMAT_VERSION)
        try:
            return cls(path, validated(Description, data, str(file)), (path / WEIGHTS).read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {path / WEIGHTS}: {error.strerror}") from None

    def write(self) -> None:
        """Writes the weights and then the description, so a folder that has that is complete."""
        (self.path / WEIGHTS).write_bytes(self.weights)
        write_json(self.path / DESCRIPTION, self.description.model_dump(mode="json"))

    @property
    def digest(self) -> str:
        arguments = json.dumps(self.description.arguments).encode()
        return hashlib.sha256(arguments + self.weights).hexdigest()[:16]

    def spec(self, *kinds: CaptionKind) -> "CaptionerSpec":
        from actors.captioners.service import CaptionerSpec

        own = self.description
        arguments = {kind: own.arguments[kind] for kind in kinds}
        return CaptionerSpec(own.architecture, own.frame_size, arguments, self.weights)
