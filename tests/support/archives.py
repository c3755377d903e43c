"""Makes zips and tars in memory, from a mapping of names to contents."""

import io
import tarfile
import zipfile


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def header(name, size=0, form=tarfile.GNU_FORMAT, **attributes):
    """The header of one member of a tar."""
    member = tarfile.TarInfo(name)
    member.size = size
    for key, value in attributes.items():
        setattr(member, key, value)
    return member.tobuf(form)


def tarred(files, **attributes):
    members = (header(name, len(data), **attributes) + data + bytes(-len(data) % 512) for name, data in files.items())
    return b"".join(members) + bytes(1024)
