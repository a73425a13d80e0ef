"""All safe writing. A file appears whole, under a lock, and never in place of an input or of a user's own work."""

from posegauge.disk_cache import write_whole
from posegauge.formats.output.folders import SUMMARY, Content, file_digest, require_room, write_folder
from posegauge.formats.output.locks import is_empty, locked_folder
from posegauge.formats.output.resumable import ResumableFolder, resumable_folder
from posegauge.formats.output.single_files import Pieces, require_replaceable_files, write_files
from posegauge.formats.output.summaries import SEAL, as_written, new_summary, own_summary, sealed

__all__ = [
    "SEAL",
    "SUMMARY",
    "Content",
    "Pieces",
    "ResumableFolder",
    "as_written",
    "file_digest",
    "is_empty",
    "locked_folder",
    "new_summary",
    "own_summary",
    "require_replaceable_files",
    "require_room",
    "resumable_folder",
    "sealed",
    "write_files",
    "write_folder",
    "write_whole",
]
