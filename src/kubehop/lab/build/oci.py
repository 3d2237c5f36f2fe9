"""Write container images as files: `blobs/DIGEST`, and `tags/IMAGE` holding a digest."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from kubehop.errors import InputError
from kubehop.lab.build.mirror import MANIFEST_TYPE
from kubehop.lab.files import write


class Descriptor(TypedDict):
    mediaType: str
    digest: str
    size: int


@dataclass(frozen=True)
class ImageStore:
    folder: Path

    def add_layer(self, files: Mapping[str, Path], links: Mapping[str, str] = {}) -> Descriptor:
        """Left uncompressed: the network is free and the CPU is not."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, source in sorted(files.items()):
                entry = tarfile.TarInfo(name.lstrip("/"))
                entry.size, entry.mode = source.stat().st_size, 0o755
                with source.open("rb") as content:
                    tar.addfile(entry, content)
            for name, target in sorted(links.items()):
                entry = tarfile.TarInfo(name.lstrip("/"))
                entry.type, entry.linkname = tarfile.SYMTYPE, target
                tar.addfile(entry)
        return self._add_blob("application/vnd.oci.image.layer.v1.tar", archive.getvalue())

    def add_image(self, image: str, layers: list[Descriptor], **config: object) -> None:
        description = {
            "os": "linux",
            "architecture": "amd64",
            "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/bin"], **config},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self._add_json("application/vnd.oci.image.config.v1+json", description),
            "layers": layers,
        }
        write(self.folder / "tags" / image, self._add_json(MANIFEST_TYPE, manifest)["digest"])

    def has(self, image: str) -> bool:
        return (self.folder / "tags" / image).is_file()

    def tag(self, image: str, name: str) -> None:
        """Give an image one more name."""
        tags = self.folder / "tags"
        if not (tags / name).resolve().is_relative_to(tags.resolve()):
            raise InputError(f"{name!r} is not the name of an image. Correct the repository.")
        write(tags / name, (tags / image).read_text())

    def _add_json(self, media_type: str, value: object) -> Descriptor:
        return self._add_blob(media_type, json.dumps(value).encode())

    def _add_blob(self, media_type: str, data: bytes) -> Descriptor:
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        (self.folder / "blobs").mkdir(exist_ok=True)
        (self.folder / "blobs" / digest).write_bytes(data)
        return {"mediaType": media_type, "digest": digest, "size": len(data)}
