"""Why a write failed, and what to do about it."""

import errno

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message

NO_ROOM = {
    errno.ENOSPC: Message("disk_full", "Free some space on that disk, or write to another."),
    errno.EDQUOT: Message(
        "over_quota", "Delete some of your files on that disk, or write to another."
    ),
    errno.EFBIG: Message(
        "file_size_limit",
        "Raise the limit on the size of a file (ulimit -f), or write to another disk.",
    ),
}
REMEDIES = {
    **NO_ROOM,
    # Windows denies permission for a file that is open in Excel.
    errno.EACCES: Message(
        "no_permission",
        "Close it if another program has it open, or choose a folder that you may write in.",
    ),
    errno.ENAMETOOLONG: Message("name_too_long", "Choose a shorter name."),
}
OTHER_REMEDY = Message("write_elsewhere", "Write to another place.")


def cannot_write(target: object, error: OSError) -> InputError:
    """The cause of a failed write, with the remedy for that cause."""
    return InputError(
        "cannot_write",
        "Cannot write {target}: {cause}. {remedy}",
        target=target,
        cause=error.strerror or str(error),
        remedy=REMEDIES.get(error.errno or 0, OTHER_REMEDY),
    )
