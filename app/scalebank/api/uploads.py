"""Multipart requests: a contract model's fields, with a file beside them."""

from fastapi import UploadFile
from pydantic import BaseModel


class WithFile(BaseModel):
    file: UploadFile

    def split[Plain: BaseModel](self, model: type[Plain]) -> tuple[Plain, bytes, str]:
        """The request without its files, then the file's bytes and name."""
        fields = {name: getattr(self, name) for name in model.model_fields}
        return model(**fields), self.file.file.read(), self.file.filename or "file"
