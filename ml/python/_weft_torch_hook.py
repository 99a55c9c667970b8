"""What every `import torch` runs once Weft is installed. An exception here would break that import.

It stands outside the package, since a program's own weft.py may hide that.
"""

import contextlib
import importlib.util
import warnings
from pathlib import Path


def register() -> None:
    try:
        found = importlib.util.find_spec("weft")
        if found is None or Path(found.origin or "") != Path(__file__).with_name("weft") / "__init__.py":
            raise ImportError(f"{found and found.origin} hides the package")
        from weft import _backend

        _backend.register()
    except Exception as failure:
        with contextlib.suppress(Warning):  # under -W error
            warnings.warn(f"torch.distributed's weft backend is not available: {failure}", stacklevel=1)
