"""What every `import torch` runs once Weft is installed. An exception here would break that import.

It stands outside the package, since a program's own weft.py may hide that.
"""

import warnings


def register() -> None:
    try:
        from weft import _backend

        _backend.register()
    except Exception as failure:
        try:
            warnings.warn(f"torch.distributed's weft backend is not available: {failure!r}", stacklevel=1)
        except Warning:  # under -W error
            pass
