"""Why a write failed, and what to do about it."""

import errno

from ezdiffusion.base.errors import InputError

NO_ROOM = {
    errno.ENOSPC: "Free some space on that disk, or write to another.",
    errno.EDQUOT: "Delete some of your files on that disk, or write to another.",
    errno.EFBIG: "Raise the limit on the size of a file (ulimit -f), or write to another disk.",
}
REMEDIES = {
    **NO_ROOM,
    # Windows denies permission for a file that is open in Excel.
    errno.EACCES: "Close it if another program has it open, or choose a folder that you may write in.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
}


def cannot_write(target: object, error: OSError) -> InputError:
    """The cause of a failed write, with the remedy for that cause."""
    remedy = REMEDIES.get(error.errno or 0, "Write to another place.")
    return InputError(f"Cannot write {target}: {error.strerror or error}. {remedy}")
